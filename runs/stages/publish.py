"""The host pushes the tested content to the run's own branch, as one commit whose message is the proof of work."""

from functools import partial

from agents import prompts
from runs.approvals import decided
from runs.models import Approval, Stage
from runs.outcomes import Question, SendBack, Wait
from runs.stages.checks import latest_checks
from runs.stages.context import RunContext
from runs.stages.implement import end_if_unchanged
from runs.stages.proof import write_proof
from runs.workspaces.checkout import Checkout


def perform(context: RunContext) -> None:
    workspace = context.workspace
    context.sandbox.stop()
    end_if_unchanged(context)
    proof = context.save("proof", write_proof(context)).text
    changed = workspace.to_publish()
    for checkout in changed:
        _ask_about_critical_paths(context, checkout)
    for checkout in changed:
        # Journalled before the push, so that a repeat after a crash pushes the very same commit.
        sha = context.once(f"commit/{checkout.name}", str, partial(_commit, context, checkout, proof))
        workspace.push(checkout, sha, workspace.branch_ref)


def _ask_about_critical_paths(context: RunContext, checkout: Checkout) -> None:
    """Read from the diff, so it does not matter how the files were edited."""
    parent, saved = context.workspace.remote_sha(checkout), context.workspace.saved_sha(checkout)
    critical = checkout.critical(context.workspace.unpushed_paths(checkout))
    if not critical:
        return
    key, branch = context.key(f"critical/{checkout.name}/{saved}"), context.run.branch
    approval = decided(context.run, key)
    if approval is None:
        risk = f"It changes critical paths of {checkout.name}: {', '.join(critical[:20])}."
        details = {"rule": "critical-path", "risk": risk, "diff": checkout.mirror.diff(parent, saved, critical[:100])}
        raise Wait("approval", risk, Question(key, Approval.Kind.ACTION, f"Push {branch} to {checkout.name}", details))
    if approval.status == Approval.Status.REJECTED:
        raise SendBack(Stage.IMPLEMENT, prompts.render("push_rejected", paths=critical[:100], comment=approval.comment))


def _commit(context: RunContext, checkout: Checkout, proof: str) -> str:
    """One commit, so that nothing which the agent committed and took back again is published."""
    run, workspace = context.run, context.workspace
    draft = "Draft: " if any(check.blocks for check in latest_checks(context)) else ""
    message = f"{draft}{run.title}\n\n{proof}\n\nShiftboss-Run: {run.pk}\n"
    author = (run.requester.name, run.requester.email)
    sha = checkout.mirror.commit(workspace.saved_sha(checkout), workspace.remote_sha(checkout), message, author)
    checkout.mirror.pin(workspace.ref("proved"), sha)
    return sha
