"""A unified diff, split up for display."""

import re
from dataclasses import dataclass, field

_HUNK = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)")
_FILE_NOTES = ("new file", "deleted file", "rename from", "Binary files", "new mode")


@dataclass(frozen=True)
class Line:
    kind: str
    text: str
    old: int | None = None
    new: int | None = None


@dataclass
class File:
    path: str
    notes: list[str] = field(default_factory=list)
    lines: list[Line] = field(default_factory=list)

    @property
    def added(self) -> int:
        return sum(line.kind == "added" for line in self.lines)

    @property
    def removed(self) -> int:
        return sum(line.kind == "removed" for line in self.lines)


def split_files(diff: str) -> list[File]:
    """Hunks with no file header before them count as one file with no path."""
    files: list[File] = []
    old = new = 0
    for text in diff.removesuffix("\n").split("\n") if diff else []:
        if text.startswith("diff --git "):
            names = text.removeprefix("diff --git ")
            files.append(File(names[len(names) // 2 :].strip(' "').removeprefix("b/")))
            continue
        if not files:
            files.append(File(""))
        file = files[-1]
        if hunk := _HUNK.match(text):
            old, new = int(hunk[1]), int(hunk[2])
            file.lines.append(Line("hunk", text))
        elif not file.lines:
            if text.startswith("rename to "):
                file.path = text.removeprefix("rename to ")
            elif text.startswith(_FILE_NOTES):
                file.notes.append(re.sub(r"(?<=file) mode \d+$|(?<=^Binary file)s .*", "", text))
        elif text.startswith("+"):
            file.lines.append(Line("added", text, new=new))
            new += 1
        elif text.startswith("-"):
            file.lines.append(Line("removed", text, old=old))
            old += 1
        elif text.startswith(" "):
            file.lines.append(Line("context", text, old, new))
            old, new = old + 1, new + 1
        elif text:
            file.lines.append(Line("hunk", text))
    return files
