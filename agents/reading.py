"""Finds structure in what an agent said. Plain text is always enough."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from agents.runners.protocol import Done

_HEADER = re.compile(r"[\s*_`#>-]*(REPOS|REPOSITORIES|MODEL)[\s*_`]*:(.*)", re.IGNORECASE)
_HEADING = re.compile(r"\s*#+ .*|[\W_]*(?:plan)?[\W_]*", re.IGNORECASE)
_VERDICT = re.compile(r"[\W_]*(?:verdict[\W_]*)?(safe|unsafe)(?![a-z])[\W_]*(.*)", re.IGNORECASE | re.DOTALL)


@dataclass(frozen=True)
class Plan:
    text: str
    repositories: list[str]
    model: str
    needs_changes: bool = True


class Screening(StrEnum):
    SAFE = "safe"
    UNSAFE = "unsafe"
    UNSURE = "unsure"


def read_plan(done: Done, repositories: Sequence[str]) -> Plan | None:
    """The tool call first, then the final text, then the text before it. None if no plan has a body."""
    call = done.submitted_plan
    said = [_split_headers(text) for text in (*([call.plan] if call else []), *reversed(done.texts))]
    # After a tool call, the final text is a remark such as "Submitted", and no stand-in for the plan.
    text = next((body for body, _ in said[: 1 if call else None] if _has_body(body)), None)
    if text is None:
        return None
    headers = {name: value for _, found in reversed(said) for name, value in found.items()}
    named = (call and call.repositories) or re.split(r"[,;\s]+", headers.get("repositories", ""))
    wanted = {_bare(name).lower().removeprefix("repos/").rstrip("/") for name in named}
    return Plan(
        text,
        repositories=[name for name in repositories if name.lower() in wanted],
        model=_bare((call and call.model) or headers.get("model", "")).lower(),
        needs_changes=call.needs_changes if call else True,
    )


def read_screening(text: str) -> tuple[Screening, str]:
    found = _VERDICT.fullmatch(text.strip())
    if found is None:
        return Screening.UNSURE, ""
    return Screening(found[1].lower()), found[2].strip()


def _split_headers(text: str) -> tuple[str, dict[str, str]]:
    lines, headers = text.strip().splitlines(), {}
    for end in (0, -1):
        while lines and (not lines[end].strip() or _HEADER.fullmatch(lines[end])):
            if found := _HEADER.fullmatch(lines.pop(end)):
                headers["model" if found[1].lower() == "model" else "repositories"] = found[2]
    return "\n".join(lines), headers


def _has_body(text: str) -> bool:
    return not all(_HEADING.fullmatch(line) for line in text.splitlines())


def _bare(name: str) -> str:
    return name.lstrip(" *`\"'[").rstrip(" *`\"'].")
