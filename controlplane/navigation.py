"""What the frame around every page shows."""

from typing import Any

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from billing.usage import spend_today
from controlplane.teams.access import MemberRequest, page
from controlplane.teams.models import Membership
from runs.models import Approval


def navigation(request: HttpRequest) -> dict[str, Any]:
    frame: dict[str, Any] = {"unsafe_no_sandbox": settings.UNSAFE_NO_SANDBOX}
    member: Membership | None = getattr(request, "member", None)
    if member:
        # Callables, so that a fragment without the frame does not pay for their queries.
        frame |= {
            "member": member,
            "memberships": Membership.objects.filter(user=member.user).select_related("team").order_by("id"),
            "pending_count": Approval.objects.pending(member.team).count,
            "spend_today": lambda: spend_today(member.team),
        }
    return frame


@page("GET")
def sidebar(request: MemberRequest) -> HttpResponse:
    return render(request, "frame/live.html")
