"""An agent's own push. The sandbox only writes down what git wants; the host pushes what was approved."""

import re

from pydantic import BaseModel

from agents.policy.shell import programs
from agents.policy.tiers import Verdict
from agents.text import printable
from agents.tools.base import ToolResult
from agents.tools.commands import RunCommand
from controlplane.errors import Refused
from runs.workspaces.checkout import Checkout
from runs.workspaces.run_workspace import RunWorkspace

_MAX_REFS = 20
_MAX_LISTED_FILES = 50
_FORCES = re.compile(r"-[a-z]*f|--force|\+")
_DELETES = re.compile(r"-[a-z]*d|--delete|:")
_WANTED = re.compile(r"^(\S+) (refs/(?:heads|tags)/\S+) ([0-9a-f]{40,64}|)$", re.MULTILINE)


class Offer(BaseModel):
    """What one checkout could push, as the approver is shown it."""

    repository: str
    branch: str
    head: str
    # HEAD with the uncommitted changes on top, for a command that commits before it pushes.
    snapshot: str
    files: list[str]
    critical: list[str]
    protected_branches: list[str]

    def names(self, command: str, branch: str) -> bool:
        return branch == self.branch or bool(re.search(rf"(?<![\w.-]){re.escape(branch)}(?![\w./-])", command))

    def reaches_protected_branch(self, command: str) -> bool:
        return any(self.names(command, branch) for branch in self.protected_branches)


def may_push(verdict: Verdict) -> bool:
    return bool({"push", "hidden"} & set(verdict.rule.split(", ")))


def offers(workspace: RunWorkspace) -> list[Offer]:
    found = []
    for checkout in workspace.checkouts:
        mirror, base = checkout.mirror, checkout.base
        snapshot = workspace.snapshot(checkout, workspace.ref("offered"))
        head = mirror.resolve(f"{snapshot}^")[0]
        files = sorted({*mirror.changed_paths(base.sha, head), *mirror.changed_paths(base.sha, snapshot)})
        offer = Offer(
            repository=checkout.name,
            branch=workspace.git(checkout, "git branch --show-current")[:250],
            head=head,
            snapshot=snapshot,
            files=files[:_MAX_LISTED_FILES],
            critical=checkout.critical(files)[:_MAX_LISTED_FILES],
            protected_branches=[base.default_branch, base.branch],
        )
        found.append(offer)
    return found


def run_and_push(workspace: RunWorkspace, call: RunCommand, approved: list[Offer]) -> ToolResult:
    sandbox = workspace.sandbox
    notes = f"{sandbox.spec.home_inside}/.shiftboss"
    sandbox.write(f"{notes}/pushes", b"")
    known = {checkout.name: _remote_refs(workspace, checkout) for checkout in workspace.checkouts}
    for name, refs in known.items():
        sandbox.write(f"{notes}/branches/{name}", "".join(f"{sha} {ref}\n" for ref, sha in refs.items()).encode())

    result = call.run(sandbox, env={"SHIFTBOSS_PUSH_APPROVED": "1"})
    lines, failed = [result.text], result.failed
    targets = {checkout.name: (checkout, offer) for checkout, offer in zip(workspace.checkouts, approved, strict=True)}
    wanted = _WANTED.findall(printable(sandbox.read(f"{notes}/pushes", 1_000_000).decode(errors="replace")))
    for name, ref, sha in wanted[:_MAX_REFS]:
        if name in targets:
            checkout, offer = targets[name]
            try:
                _check_approved(workspace, checkout, offer, call.command, ref, sha)
                rewrites = not sha or _has_push_word(call.command, _FORCES)
                workspace.push(checkout, sha, ref, replacing=known[name].get(ref, "") if rewrites else None)
            except Refused as error:
                lines.append(f"[Whatever git printed, {ref} was NOT pushed. {error}]")
                failed = True
            else:
                lines.append(f"[Shiftboss {f'pushed {sha[:10]} to' if sha else 'deleted'} {ref} on the remote.]")
    return ToolResult("\n".join(lines), failed)


def _remote_refs(workspace: RunWorkspace, checkout: Checkout) -> dict[str, str]:
    """The remote's branches as last seen. A forced push or a deletion may replace no more than this."""
    refs = {f"refs/heads/{name}": sha for name, sha in checkout.mirror.branches().items()}
    refs[f"refs/heads/{checkout.base.branch}"] = checkout.base.sha
    if pushed := workspace.rows[checkout.name].pushed_sha:
        refs[workspace.branch_ref] = pushed
    return refs


def _has_push_word(command: str, wanted: re.Pattern[str]) -> bool:
    """Only among the push's own arguments: the -f of an `rm` beside it forces nothing."""
    pushes = (words[words.index("push") :] for words in programs(command) if "push" in words)
    return any(wanted.match(word) for words in pushes for word in words)


def _check_approved(
    workspace: RunWorkspace, checkout: Checkout, offer: Offer, command: str, ref: str, sha: str
) -> None:
    """The request comes from inside the sandbox, where a hook or a setting could have changed it."""
    if not offer.names(command, ref.split("/", 2)[2]):
        raise Refused("The approved command does not name it. Name it, and ask again.")
    if not sha:
        if not _has_push_word(command, _DELETES):
            raise Refused("The approved command does not delete it.")
        return
    mirror = checkout.mirror
    if not mirror.has(sha):
        sha = workspace.export(checkout, sha, workspace.ref("wanted"))
    commit = mirror.resolve(f"{sha}^{{commit}}")[0]
    as_shown = not mirror.changed_paths(commit, offer.snapshot) and mirror.resolve(f"{commit}^@") in (
        [offer.head],
        mirror.resolve(f"{offer.head}^@"),  # An amended commit.
    )
    if commit != offer.head and not as_shown:
        raise Refused("It is not the content that the approver saw. Check it out, then push as a command of its own.")
