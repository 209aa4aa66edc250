"""Protections that apply to every request."""

import json
from collections.abc import Callable
from typing import Any

from django.conf import settings
from django.http import HttpRequest, HttpResponse

from controlplane.asgi_io import App, Receive, Scope, Send, TooLarge, read_body, send_json

_POLICY = "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'; object-src 'none'"


View = Callable[[HttpRequest], HttpResponse]


def content_security_policy(get_response: View) -> View:
    def middleware(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        response["Content-Security-Policy"] = _POLICY
        return response

    return middleware


def api_errors_as_json(get_response: View) -> View:
    """For the errors that come before a route's own handlers: no such route, or no such method."""

    def middleware(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        if request.path.startswith("/api/") and response.status_code >= 400 and "json" not in response["Content-Type"]:
            detail = f"{response.reason_phrase}. /api/v1/openapi.json lists the routes and their methods."
            response.content, response["Content-Type"] = json.dumps({"detail": detail}), "application/json"
        return response

    return middleware


def limit_request_size(app: App) -> App:
    """Django spools a body of any size to disk before it looks at the limit, so refuse it here."""

    async def limited(scope: Scope, receive: Receive, send: Send) -> None:
        try:
            body = await read_body(scope, receive, settings.MAX_REQUEST_BYTES)
        except TooLarge:
            detail = f"The request is over the limit of {settings.MAX_REQUEST_BYTES // 10**6} MB."
            await send_json(send, 413, {"detail": detail})
            return
        unread = [{"type": "http.request", "body": body}]

        async def replay() -> Any:
            return unread.pop() if unread else await receive()

        await app(scope, replay, send)

    return limited
