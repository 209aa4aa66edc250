"""Who is asking, and in which team."""

from collections.abc import Callable
from functools import wraps
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.contrib import messages
from django.contrib.auth import get_user
from django.contrib.sessions.backends.db import SessionStore
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods
from django_htmx.http import HttpResponseClientRedirect

from controlplane.errors import Forbidden, Refused
from controlplane.teams import tokens
from controlplane.teams.models import Membership

TEAM_SESSION_KEY = "team_id"

View = Callable[..., HttpResponseBase]


class MemberRequest(HttpRequest):
    member: Membership


def member_for_token(token: str) -> Membership | None:
    members = Membership.objects.select_related("team", "user")
    return members.filter(tokens__digest=tokens.digest(token.strip())).first()


def members_for_session(session_key: str | None) -> QuerySet[Membership]:
    """Read afresh, for a connection that may have outlived its sign-in."""
    request = HttpRequest()
    request.session = SessionStore(session_key)
    return Membership.objects.filter(user_id=get_user(request).pk or 0)


def page(*methods: str) -> Callable[[View], View]:
    """Admits signed-in members, as `request.member`. What a role may change is decided by the actions."""

    def decorate(view: View) -> View:
        @wraps(view)
        @never_cache
        @require_http_methods(list(methods))
        def guarded(request: MemberRequest, **kwargs: Any) -> HttpResponseBase:
            member = _session_member(request)
            if member is None:
                return _to_sign_in(request)
            request.member = member
            try:
                return view(request, **kwargs)
            except Forbidden as error:
                return render(request, "403.html", {"problem": error}, status=403)
            except Refused as error:
                messages.error(request, str(error))
                return go_back(request)

        return guarded

    return decorate


def is_fragment_request(request: HttpRequest) -> bool:
    return "HX-Request" in request.headers


def site_url(request: HttpRequest) -> str:
    return settings.PUBLIC_URL or request.build_absolute_uri("/").rstrip("/")


def go_back(request: HttpRequest) -> HttpResponse:
    return redirect("/" + urlsplit(request.headers.get("Referer", "")).path.lstrip("/\\"))


def _to_sign_in(request: HttpRequest) -> HttpResponse:
    if is_fragment_request(request):
        return HttpResponseClientRedirect(reverse("sign-in"))
    onward = request.get_full_path() if request.method == "GET" else "/"
    return redirect(reverse("sign-in", query=None if onward == "/" else {"next": onward}))


def _session_member(request: HttpRequest) -> Membership | None:
    if not request.user.is_authenticated:
        return None
    mine = Membership.objects.filter(user_id=request.user.pk).select_related("team", "user").order_by("id")
    return mine.filter(team_id=request.session.get(TEAM_SESSION_KEY, 0)).first() or mine.first()
