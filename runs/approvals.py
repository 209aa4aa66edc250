"""The approvals port of a run's agent: what needs a yes, whether it has one, and acting on it."""

from functools import cached_property

from agents.policy.classify import classify
from agents.policy.deletions import Folders
from agents.policy.tiers import Verdict
from agents.runners.protocol import Action, Decision
from agents.text import spelled_out
from agents.tools.base import ToolResult
from runs.leases import Lease
from runs.models import Approval, Run
from runs.outcomes import Question
from runs.workspaces import pushes
from runs.workspaces.run_workspace import RunWorkspace


class RunApprovals:
    def __init__(self, lease: Lease, workspace: RunWorkspace) -> None:
        self._lease = lease
        self._workspace = workspace

    def judge(self, command: str) -> Verdict:
        return classify(command, self._folders)

    def decision(self, action: Action) -> Decision | None:
        approval = decided(self._lease.run, action.key)
        if approval is None:
            return None
        return Decision(approval.status == Approval.Status.APPROVED, str(approval.decided_by), approval.comment)

    def question(self, action: Action) -> Question:
        call, verdict = action.call, action.verdict
        # The content that the yes is about must not change while it is described.
        self._workspace.sandbox.stop()
        offers = pushes.offers(self._workspace) if pushes.may_push(verdict) else []
        details = {
            "command": spelled_out(call.command),
            "rule": verdict.rule,
            "risk": verdict.reason,
            "agent_reason": call.reason,
            "pushes": [offer.model_dump() for offer in offers],
        }
        needs_admin = any(offer.reaches_protected_branch(call.command) for offer in offers)
        return Question(action.key, Approval.Kind.ACTION, spelled_out(call.command), details, needs_admin)

    def carry_out(self, action: Action) -> ToolResult:
        approval = decided(self._lease.run, action.key)
        assert approval
        offers = [pushes.Offer.model_validate(offer) for offer in approval.details["pushes"]]
        self._lease.check()
        if not offers:
            return action.call.run(self._workspace.sandbox)
        return pushes.run_and_push(self._workspace, action.call, offers)

    @cached_property
    def _folders(self) -> Folders:
        existing = set()
        for checkout in self._workspace.checkouts:
            existing |= {checkout.name, *(f"{checkout.name}/{folder}" for folder in (".git", *checkout.folders))}
        return Folders(self._workspace.sandbox.spec.workspace_inside, existing)


def decided(run: Run, key: str) -> Approval | None:
    answered = (Approval.Status.APPROVED, Approval.Status.REJECTED)
    return run.approvals.select_related("decided_by").filter(key=key, status__in=answered).first()
