"""Which paths a program changes, and which of them were there before the run."""

import posixpath
import re
from collections.abc import Collection, Iterable, Sequence, Set
from dataclasses import dataclass
from functools import lru_cache

from wcmatch import glob

from agents.policy.invocations import Invocation
from agents.policy.words import UNKNOWN, Words

_DELETES_ITS_OPERANDS = ("rimraf", "rm", "unlink")
_CHANGES_ITS_OPERANDS = (*_DELETES_ITS_OPERANDS, ">", "chmod", "shred", "sponge", "tee", "touch", "truncate")
_IS_GLOB = re.compile(r"[*?\[{]")
_MAX_GLOB_PARTS = 12
_MAX_OPERANDS = 200
_MAX_MATCHES = 1000


@dataclass(frozen=True)
class Layout:
    """The workspace as it was checked out. Paths are relative to `root`, so they start with a repository's name."""

    root: str
    files: Set[str]
    folders: Set[str]

    @classmethod
    def of(cls, root: str, repositories: dict[str, Iterable[str]]) -> "Layout":
        files = {f"{name}/{path}" for name, paths in repositories.items() for path in paths}
        folders = {*repositories, *(f"{name}/.git" for name in repositories)}
        for path in files:
            while (path := path.rpartition("/")[0]) not in folders:
                folders.add(path)
        return cls(root, files, folders)

    def relative(self, start: str, path: str) -> str | None:
        """None outside the workspace, and empty for the workspace itself or a folder that holds it."""
        path = re.sub("^/+", "/", posixpath.normpath(posixpath.join(start, re.sub("^~", "/home", path))))
        if f"{self.root}/".startswith(path.rstrip("/") + "/"):
            return ""
        return path.removeprefix(f"{self.root}/") if path.startswith(f"{self.root}/") else None

    def changed_by(self, call: Invocation, starts: Sequence[str]) -> Words:
        named = (self.relative(start, path) for path in _changed_operands(call)[:_MAX_OPERANDS] for start in starts)
        paths = [path for path in dict.fromkeys(named) if path]
        # Any more are judged before the push, if they really change.
        return [*paths, *(found for path in paths for found in _matching(path, self.files)[:_MAX_MATCHES])]

    def files_in(self, folder: str) -> Words:
        return sorted(path for path in self.files if path.startswith(f"{folder}/"))

    def folders_deleted_by(self, call: Invocation, starts: Sequence[str]) -> Words:
        """Those that were there before the run. UNKNOWN stands for any that cannot be told."""
        found: Words = []
        for start in starts:
            if len(targets := self._deleted_operands(call, start)) > _MAX_OPERANDS:
                return [UNKNOWN]
            for target in targets:
                if not target.strip(f"{UNKNOWN}/*"):
                    found += [UNKNOWN] if UNKNOWN in target else []
                path = self.relative(start, target)
                if path == "":
                    found += sorted(folder for folder in self.folders if "/" not in folder)
                elif path is not None and target.strip("/*") != UNKNOWN:
                    found += [path] if path in self.folders else _matching(_as_glob(path), self.folders)
        deleted = dict.fromkeys(found)
        return [path for path in deleted if path.rpartition("/")[0] not in deleted]

    def _deleted_operands(self, call: Invocation, start: str) -> Words:
        program, operands = _without_git(call)
        if program == "rm" and not call.has("--cached"):
            emptied = [each.removesuffix("*") or "." for each in operands if self._is_all_of_a_folder(start, each)]
            return [*operands, *emptied] if call.has("-r", "-R", "--rec*") else emptied
        if program in ("rimraf", "trash", "trash-put"):
            return operands
        if program == "rsync" and call.has("--del*"):
            return operands[-1:]
        if program == "mv" and operands:
            sources, target = _sources_and_target(call, operands)
            return [each for each in sources if UNKNOWN not in each] if self.relative(start, target) is None else []
        return [each for each in operands if UNKNOWN not in each] if program == "rmdir" else []

    def _is_all_of_a_folder(self, start: str, operand: str) -> bool:
        """`dist/*` is not, where the repository has only `dist/.gitkeep`."""
        folder, _, name = (self.relative(start, operand) or "").rpartition("/")
        return name == "*" and folder in self.folders and bool(_matching(f"{folder}/*", self.files))


def only_deletes(call: Invocation) -> bool:
    return _without_git(call)[0] in _DELETES_ITS_OPERANDS


def _without_git(call: Invocation) -> tuple[str, Words]:
    if call.program == "git" and call.operands[:1] in (["mv"], ["rm"]):
        return call.operands[0], call.operands[1:]
    return call.program, call.operands


def _changed_operands(call: Invocation) -> Words:
    program, operands = _without_git(call)
    if program in _CHANGES_ITS_OPERANDS:
        return operands
    if program in ("cp", "install", "ln", "mv", "rsync") and operands:
        sources, target = _sources_and_target(call, operands)
        inside = [posixpath.join(target, posixpath.basename(source)) for source in sources]
        return [target, *inside, *(sources if program == "mv" else [])]
    if program in ("perl", "sed", "yq") and call.has("-i*", "--in-place", "--inplace", "-0pi*", "-pi*"):
        return operands if call.has("-e", "-f", "--expression") else operands[1:]
    if program == "prettier" and call.has("--write", "-w"):
        return operands
    if program == "dd":
        return [word.removeprefix("of=") for word in operands if word.startswith("of=")]
    return call.values("-o", "-O", "--output", "--output-document") if program in ("curl", "wget") else []


def _sources_and_target(call: Invocation, operands: Words) -> tuple[Words, str]:
    return (operands, call.values("-t")[0]) if call.has("-t") else (operands[:-1], operands[-1])


def _as_glob(path: str) -> str:
    return "/".join("**" if part == UNKNOWN else part.replace(UNKNOWN, "*") for part in path.split("/"))


def _matching(pattern: str, paths: Collection[str]) -> Words:
    if not _IS_GLOB.search(pattern):
        return []
    # Matching takes time that grows fast with the wildcards of a pattern.
    if len(_IS_GLOB.findall(pattern)) > _MAX_GLOB_PARTS or not (matcher := _compiled(pattern)):
        return [UNKNOWN]
    return sorted(matcher.filter(list(paths)))


@lru_cache(maxsize=256)
def _compiled(pattern: str) -> "glob.WcMatcher[str] | None":
    try:
        return glob.compile(pattern, flags=glob.BRACE | glob.GLOBSTAR, limit=100)
    except Exception:  # wcmatch has no public class for a pattern that expands past its limit.
        return None


def path_matcher(patterns: Iterable[str]) -> "glob.WcMatcher[str]":
    """As in .gitignore: a pattern with no slash before its end matches at any depth, and a folder all in it."""
    bare = (pattern.removesuffix("/**").rstrip("/") + "/" * pattern.endswith("/**") for pattern in patterns)
    anchored = [pattern.strip("/") if "/" in pattern else f"**/{pattern}" for pattern in bare]
    flags = glob.GLOBSTAR | glob.DOTGLOB | glob.IGNORECASE | glob.BRACE
    # Brackets are literal: `app/[id]/page.tsx` is a far likelier meaning than a set of characters.
    return glob.compile(
        [pattern.replace("[", "[[]") + ending for pattern in anchored for ending in ("", "/**")], flags=flags
    )
