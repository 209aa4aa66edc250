"""What differs between two commits of a mirror."""

import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass

from runs.workspaces.checkout import Checkout
from runs.workspaces.git import GitFailed, git

MAX_SCANNED_BYTES = 20_000_000

_MESSAGE_AS_A_FILE = "diff --git message%n--- a%n+++ (a commit message)%n%w(0,1,1)%B"
_RAW_CHANGE = re.compile(r":\d+ \d+ (\w+) (\w+) \w+\0([^\0]+)\0")
_FILE_HEADER = re.compile(r'^diff --git .*\n(?:[a-z].*\n){0,6}?--- .*\n\+\+\+ "?(?:b/)?(.*?)"?\t?$', re.MULTILINE)


@dataclass(frozen=True)
class Change:
    # From the workspace root. An empty blob is no file.
    path: str
    before: str
    after: str


def changes_between(checkout: Checkout, old: str, new: str) -> list[Change]:
    raw = git(checkout.mirror.path, "diff-tree", "-r", "-z", "--raw", "--no-renames", old, new).decode(errors="replace")
    return [
        Change(f"{checkout.name}/{path}", *(blob if blob.strip("0") else "" for blob in (before, after)))
        for before, after, path in _RAW_CHANGE.findall(raw)
    ]


def paths_in_any_commit(checkout: Checkout, old: str, new: str) -> list[str]:
    options = ("-z", "--name-only", "--format=", "--no-renames", "--diff-merges=first-parent")
    paths = git(checkout.mirror.path, "log", *options, f"{old}..{new}").decode(errors="replace").split("\0")
    return sorted({f"{checkout.name}/{path}" for path in paths if path})


def added_lines(checkout: Checkout, old: str, new: str, *, each_commit: bool) -> tuple[dict[str, list[str]], bool]:
    """By path in the repository, and whether they are all. `each_commit` adds messages, and what was taken back."""
    patch = ("-p", "--text", "--no-renames", "--unified=0")
    history = ("log", "--diff-merges=first-parent", f"--format={_MESSAGE_AS_A_FILE}")
    arguments = (*history, *patch, f"{old}..{new}") if each_commit else ("diff-tree", "-r", *patch, old, new)
    text = git(checkout.mirror.path, *arguments, limit_bytes=MAX_SCANNED_BYTES)
    added: defaultdict[str, list[str]] = defaultdict(list)
    parts = _FILE_HEADER.split(text.decode(errors="replace"))
    for path, hunks in zip(parts[1::2], parts[2::2], strict=True):
        added[path] += re.findall(r"^[+ ](.*)", hunks, re.MULTILINE)
    return added, len(text) < MAX_SCANNED_BYTES


def is_in_base(checkout: Checkout, value: str) -> bool:
    """Then it is on the remote already, and was only moved."""
    last_line = max(value.splitlines()[-3:], key=len).strip()
    with suppress(GitFailed):
        git(checkout.mirror.path, "grep", "-qF", "-f", "-", checkout.base.sha, stdin=last_line.encode())
        return True
    return False
