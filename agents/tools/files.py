"""Reading and changing files. Edits work on bytes, so what they do not touch stays exactly as it was."""

import difflib
import re
from abc import abstractmethod
from itertools import takewhile
from pathlib import PurePosixPath
from typing import ClassVar

from pydantic import Field

from agents.sandbox.client import Sandbox
from agents.text import clip
from agents.tools.base import Tool, ToolError, ToolResult

_MAX_READ_CHARACTERS = 50_000
_MAX_LINE_CHARACTERS = 2000
_MAX_DIFFED_CHARACTERS = 300_000
_CONTEXT_LINES = 3


class FileTool(Tool):
    path: str = Field(min_length=1, description="Relative to the workspace root, so starting with a repository.")

    @property
    def subject(self) -> str:
        return self.path

    def _read(self, sandbox: Sandbox) -> bytes:
        try:
            content = sandbox.read(self.path)
        except FileNotFoundError:
            folders = ", ".join(f"{name}/" for name in sandbox.spec.repositories)
            raise ToolError(f"{self.path} does not exist. Paths start at the workspace root: {folders}") from None
        if b"\0" in content:
            raise ToolError(f"{self.path} is a binary file. Use a command to inspect or replace it.")
        return content


class FileChange(FileTool):
    writes = True
    done: ClassVar[str]

    reason: str = Field("", max_length=2000, description="Only for a critical path: why, for whoever must approve it.")

    @abstractmethod
    def contents(self, sandbox: Sandbox) -> tuple[bytes | None, bytes]:
        """The file as it is, if it exists, and as it would be."""

    def run(self, sandbox: Sandbox) -> ToolResult:
        before, after = self.contents(sandbox)
        sandbox.write(self.path, after)
        said, root = f"{self.done} {self.path}.", PurePosixPath(sandbox.spec.workspace_inside)
        if not any((root / self.path).is_relative_to(root / name) for name in sandbox.spec.repositories):
            said += " It is outside every repository, so it will not be published."
        return ToolResult(said, diff=unified_diff(before or b"", after))


class ReadFile(FileTool):
    """Read a text file. A long one comes in parts: the result says where to go on."""

    name = "read_file"

    start_line: int = Field(1, ge=1)
    line_count: int = Field(2000, ge=1)

    def run(self, sandbox: Sandbox) -> ToolResult:
        lines = self._read(sandbox).splitlines()
        if self.start_line > len(lines):
            return ToolResult(f"[The file has {len(lines)} lines.]")
        shown, room = [], _MAX_READ_CHARACTERS
        for line in lines[self.start_line - 1 :][: self.line_count]:
            shown.append(clip(line.decode(errors="replace"), _MAX_LINE_CHARACTERS))
            room -= len(shown[-1]) + 1
            if room < 0:
                break
        last = self.start_line + len(shown) - 1
        if last < len(lines):
            shown.append(f"[Lines {self.start_line}-{last} of {len(lines)}. Go on with start_line={last + 1}.]")
        return ToolResult("\n".join(shown))


class WriteFile(FileChange):
    """Create a file, with any missing folders, or replace its whole content."""

    name = "write_file"
    done = "Wrote"

    content: str

    def contents(self, sandbox: Sandbox) -> tuple[bytes | None, bytes]:
        try:
            before = sandbox.read(self.path)
        except FileNotFoundError:
            return None, self.content.encode()
        if b"\0" in before:
            raise ToolError(f"{self.path} is a binary file. Delete it first if you mean to replace it with text.")
        return before, _in_line_ends_of(before, self.content)


class EditFile(FileChange):
    """Replace one piece of a text file. `old` must occur exactly once: include enough context to make it so."""

    name = "edit_file"
    done = "Edited"

    old: str = Field(min_length=1)
    new: str

    def contents(self, sandbox: Sandbox) -> tuple[bytes | None, bytes]:
        before = self._read(sandbox)
        old = _in_line_ends_of(before, self.old)
        if old not in before:  # The file may mix line ends.
            old = self.old.encode()
        if (count := before.count(old)) != 1:
            advice = "Include more of the text around it." if count else "Read the file and copy the text exactly."
            raise ToolError(f"`old` occurs {count} times in {self.path}. {advice}")
        if not self.new.isascii() and before.decode(errors="replace").encode() != before:
            raise ToolError(f"{self.path} is not UTF-8, so adding non-ASCII text would damage it.")
        return before, before.replace(old, _in_line_ends_of(old if b"\n" in old else before, self.new))


def _in_line_ends_of(existing: bytes, text: str) -> bytes:
    mostly_crlf = 2 * existing.count(b"\r\n") > existing.count(b"\n")
    return (text.replace("\r\n", "\n").replace("\n", "\r\n") if mostly_crlf else text).encode()


def unified_diff(before: bytes, after: bytes) -> str:
    """Without file names, and empty if the part that differs is too large."""
    old, new = (content.decode(errors="replace").splitlines() for content in (before, after))
    start = max(_shared_lines(old, new) - _CONTEXT_LINES, 0)
    end = max(_shared_lines(old[start:][::-1], new[start:][::-1]) - 2 * _CONTEXT_LINES, 0)
    old, new = old[start : len(old) - end], new[start : len(new) - end]
    if sum(map(len, old + new)) + len(old + new) > _MAX_DIFFED_CHARACTERS:
        return ""
    lines = list(difflib.unified_diff(old, new, n=_CONTEXT_LINES, lineterm=""))[2:]
    return "\n".join(_shifted(line, start) if line.startswith("@@") else line for line in lines)


def _shared_lines(old: list[str], new: list[str]) -> int:
    return sum(1 for _ in takewhile(bool, map(str.__eq__, old, new)))


def _shifted(hunk_header: str, lines: int) -> str:
    return re.sub(r"(?<=[-+])\d+", lambda number: str(int(number[0]) + lines), hunk_header)
