"""The host pushes the tested content to the run's own branch, as one commit whose message is the proof of work."""

from functools import partial

from runs.stages.checks import latest_checks
from runs.stages.clearance import clear_push
from runs.stages.context import RunContext
from runs.stages.implement import end_if_unchanged
from runs.stages.proof import write_proof
from runs.workspaces.checkout import Checkout


def perform(context: RunContext) -> None:
    workspace = context.workspace
    context.sandbox.stop()
    end_if_unchanged(context)
    # It quotes the task and the checks' output, and is published as the commit's message.
    proof = context.save("proof", context.masked(write_proof(context))).text
    clear_push(context)
    for checkout in workspace.to_publish():
        # Journalled before the push, so that a repeat after a crash pushes the very same commit.
        sha = context.once(f"commit/{checkout.name}", str, partial(_commit, context, checkout, proof))
        workspace.push(checkout, sha, workspace.branch_ref)


def _commit(context: RunContext, checkout: Checkout, proof: str) -> str:
    """One commit, so that nothing which the agent committed and took back again is published."""
    run, workspace = context.run, context.workspace
    draft = "Draft: " if any(check.blocks for check in latest_checks(context)) else ""
    message = f"{draft}{context.masked(run.title)}\n\n{proof}\n\nShiftboss-Run: {run.pk}\n"
    author = (run.requester.name, run.requester.email)
    sha = checkout.mirror.commit(workspace.saved_sha(checkout), workspace.remote_sha(checkout), message, author)
    checkout.mirror.pin(workspace.ref("proved"), sha)
    return sha
