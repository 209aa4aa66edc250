from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render

from controlplane.errors import Invalid
from controlplane.teams.access import MemberRequest, go_back, is_fragment_request, page
from runs import actions
from runs.models import Approval

_DECISIONS = (Approval.Status.APPROVED, Approval.Status.REJECTED, Approval.Status.CHANGES_REQUESTED)


@page("GET")
def inbox(request: MemberRequest) -> HttpResponse:
    approvals = Approval.objects.of(request.member.team)
    context = {
        "pending": approvals.pending(request.member.team),
        "decided": approvals.filter(decided_at__isnull=False).order_by("-decided_at")[:15],
    }
    return render(request, "approvals/list.html" if is_fragment_request(request) else "approvals/inbox.html", context)


@page("POST")
def decide(request: MemberRequest, approval_id: int) -> HttpResponse:
    approval = get_object_or_404(Approval.objects.of(request.member.team), pk=approval_id)
    decision = request.POST.get("decision")
    if decision not in _DECISIONS:
        raise Invalid("Choose whether to approve or reject.")
    actions.decide(request.member, approval, Approval.Status(decision), request.POST.get("comment", ""))
    return go_back(request)
