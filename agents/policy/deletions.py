"""Whether a command deletes a folder that was there before the run."""

import posixpath
import re
from collections.abc import Set
from dataclasses import dataclass
from itertools import pairwise

from wcmatch import glob

from agents.policy.rules import after_options
from agents.policy.shell import UNKNOWN, Words


@dataclass(frozen=True)
class Folders:
    """The workspace's folders as checked out, relative to its `root`."""

    root: str
    existing: Set[str]

    def deleted_by(self, words: Words, start: str) -> str | None:
        """The first such folder, for a program that starts in `start`. UNKNOWN if it cannot be told."""
        if words[0] == "git":
            rest = after_options("git", words[1:])
            options = words[: len(words) - len(rest)]
            for option, value in pairwise(options):
                start = posixpath.join(start, value) if option == "-C" else start
            words = rest
        if words[:1] == ["rm"] and any(re.fullmatch(r"-[a-zA-Z]*[rR]\w*|--rec\w*", word) for word in words):
            targets = [] if "--cached" in words else [word for word in words[1:] if not word.startswith("-")]
        elif words[:1] == ["rmdir"] or (words[:1] == ["mv"] and self._is_outside(start, words[-1])):
            targets = [word for word in words[1 : -1 if words[0] == "mv" else None] if UNKNOWN not in word]
        elif words[:1] == ["find"]:
            targets = _found_and_deleted(words[1:])
        else:
            return None
        return next((hit for target in targets if (hit := self._hit(posixpath.join(start, target)))), None)

    def _is_outside(self, start: str, path: str) -> bool:
        return path.startswith("~") or not posixpath.normpath(posixpath.join(start, path)).startswith(self.root)

    def _hit(self, path: str) -> str | None:
        if UNKNOWN in path:
            return UNKNOWN
        path = posixpath.normpath(path)
        if f"{self.root}/".startswith(path.rstrip("/") + "/"):
            return "the whole workspace"
        if not path.startswith(f"{self.root}/"):
            return None
        pattern = path.removeprefix(f"{self.root}/")
        if pattern in self.existing:
            return pattern
        try:
            return min(glob.globfilter(list(self.existing), pattern, flags=glob.BRACE | glob.GLOBSTAR), default=None)
        except Exception:  # wcmatch has no public class for a pattern that expands past its limit.
            return UNKNOWN


def _found_and_deleted(arguments: Words) -> list[str]:
    """The paths that `find` would delete whole: its starting points, or the folders of the name it seeks."""
    narrowed = {"-empty", "-mmin", "-mtime", "-newer", "-path", "-regex", "-size"}.intersection(arguments)
    if narrowed or ("-delete" not in arguments and "rm" not in arguments):
        return []
    starts = arguments[: next(position for position, word in enumerate([*arguments, "-"]) if word[:1] in "-(!")]
    names = [value for option, value in pairwise(arguments) if option in ("-name", "-iname")]
    if not names:
        return starts or ["."]
    return [posixpath.join(start, "**", name) for start in starts or ["."] for name in names]
