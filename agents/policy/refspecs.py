"""The refs that a command's pushes would move, read from its words."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from agents.policy.invocations import Invocation
from agents.policy.shell import located
from agents.policy.words import UNKNOWN, Words

HEAD = "HEAD"


class UnreadablePush(Exception):
    """It pushes, and its words do not tell what."""


@dataclass(frozen=True)
class RefUpdate:
    ref: str
    # What it is set to, as a revision in the checkout before the command runs. Empty for a deletion.
    source: str
    # The command commits first, on top of `source`.
    commits: bool
    forces: bool


def ref_updates(command: str, root: str, repository: str, branch: str, tags: Collection[str]) -> list[RefUpdate]:
    """For one checkout, which is on `branch` and has these `tags` that the remote lacks."""
    checkout = _Checkout(branch, tags)
    updates: dict[str, RefUpdate] = {}
    for program, starts in located(command, [root]):
        inside = {start.removeprefix(f"{root}/").partition("/")[0] for start in starts if start != root}
        if inside and not inside & {repository, UNKNOWN}:
            continue
        words = program.words
        if words[0] == UNKNOWN and "push" in words:
            words = ["git", *words[words.index("push") :]]
        if words[0] == "git":
            updates |= {update.ref: update for update in checkout.follow(Invocation.of(words))}
    return list(updates.values())


class _Checkout:
    def __init__(self, branch: str, tags: Collection[str]) -> None:
        self.branch = branch
        self.source = HEAD
        self.commits = False
        self.tags = set(tags)
        # What the command itself names, by what it points at.
        self.made: dict[str, tuple[str, bool]] = {}

    def follow(self, git: Invocation) -> Iterator[RefUpdate]:
        match git.operands:
            case ["commit", *_]:
                self.commits = True
            case ["merge" | "rebase" | "reset", *_]:
                self.source = HEAD  # The usual case. Anything else is not what was shown, and is not pushed.
            case ["checkout" | "switch", name, *_] if git.has("-b", "-B", "--create"):
                self.branch = name
            case ["switch"] if names := git.values("-c"):
                self.branch = names[0]
            case ["checkout" | "switch", name] if not git.has("--") and name != self.branch:
                self.branch, self.source, self.commits = name, name, False
            case ["branch" | "tag" as verb, *names] if names and not git.has("-d", "-D", "-l"):
                target = (self.source, self.commits)
                if len(names) == 2 and names[1] != HEAD and not git.has("-m", "-M", "-F", "--message"):
                    target = (names.pop(), False)
                self.made |= dict.fromkeys(names, target)
                if verb == "tag":
                    self.tags |= {name for name in names if " " not in name}
            case ["lfs" | "subtree", "push", *_] | ["send-pack", *_]:
                raise UnreadablePush
            case [verb, *arguments] if verb == "push" or UNKNOWN in verb:
                yield from self._push(git, arguments[1:])

    def _push(self, git: Invocation, refspecs: Words) -> Iterator[RefUpdate]:
        if git.has("--all", "--branches", "--mirror"):
            raise UnreadablePush
        if refspecs[:1] == ["tag"]:
            refspecs = [f"refs/tags/{name}" for name in refspecs[1:]]
        if not refspecs and not git.has("--tags"):
            refspecs = [HEAD]
        if git.has("--tags", "--follow-tags"):
            refspecs = [*refspecs, *sorted(self.tags)]
        for refspec in refspecs:
            source, _, target = refspec.removeprefix("+").partition(":")
            target = target or source
            if target in (HEAD, "@", UNKNOWN):
                target = self.branch
            short = source.removeprefix("refs/heads/").removeprefix("refs/tags/")
            is_current = short in (HEAD, "@", UNKNOWN, self.branch)
            revision, commits = (self.source, self.commits) if is_current else self.made.get(short, (source, False))
            if not target or UNKNOWN in target:
                raise UnreadablePush
            kind = "tags" if target in self.tags else "heads"
            yield RefUpdate(
                ref=target if target.startswith("refs/") else f"refs/{kind}/{target}",
                source="" if git.has("-d", "--delete") or not source else revision,
                commits=commits,
                forces=git.has("-f", "--force", "--force-with-lease") or refspec.startswith("+"),
            )
