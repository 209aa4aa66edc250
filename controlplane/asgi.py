import os
from typing import Any

from django.core.asgi import get_asgi_application

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "controlplane.settings")
django_application: Any = get_asgi_application()

# These import models, so they come after Django is set up.
from channels.auth import AuthMiddlewareStack  # noqa: E402
from channels.routing import ProtocolTypeRouter, URLRouter  # noqa: E402
from django.urls import path, re_path  # noqa: E402

import controlplane.celery  # noqa: E402
import controlplane.urls  # noqa: E402, F401
from controlplane.middleware import behind_proxy, limit_request_size, refuse_other_origins, refuse_socket  # noqa: E402
from runs.live.socket import RunSocket  # noqa: E402

sockets: Any = [path("ws/runs/<int:run_id>", RunSocket.as_asgi())]  # type: ignore[arg-type]
# Channels raises an error for a path that it has no route for.
any_other: Any = re_path("", refuse_socket)  # type: ignore[arg-type]
socket_router: Any = AuthMiddlewareStack(URLRouter([*sockets, any_other]))
application = ProtocolTypeRouter(
    {
        "http": behind_proxy(limit_request_size(django_application)),
        "websocket": behind_proxy(refuse_other_origins(socket_router)),
    }
)
