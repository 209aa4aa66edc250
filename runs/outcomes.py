"""How a stage can end, other than by going on to the next. Each is raised."""

from dataclasses import dataclass, field
from typing import Any

from runs.models import Approval, Stage, Status


@dataclass(frozen=True)
class Question:
    """An approval to ask for."""

    key: str
    kind: Approval.Kind
    summary: str
    details: dict[str, Any] = field(default_factory=dict)
    needs_admin: bool = False


@dataclass
class Wait(Exception):
    reason: str
    message: str
    question: Question | None = None


@dataclass
class End(Exception):
    status: Status
    reason: str = ""
    message: str = ""


@dataclass
class SendBack(Exception):
    stage: Stage
    feedback: str
