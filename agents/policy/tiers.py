from dataclasses import dataclass
from enum import IntEnum, StrEnum


class Tier(IntEnum):
    LOW = 0
    MEDIUM = 1
    HIGH = 2
    DENIED = 3

    @property
    def label(self) -> str:
        return self.name.lower()


class Kind(StrEnum):
    """What a rule looks at."""

    COMMAND = "command"
    PATH = "path"
    HOST = "host"
    TOOL = "tool"


@dataclass(frozen=True)
class Finding:
    """What one rule says about one part of an action."""

    tier: Tier
    rule: str
    reason: str
    # The path, from the workspace root, that it is about.
    path: str = ""
    deletes: bool = False
    host: str = ""
    built_in: bool = True
    needs_second_person: bool = False
    # The allow rule that would waive it, if one can.
    waiver: tuple[Kind, str] | None = None
    # The allow rule that has, which leaves it medium.
    waived_by: str = ""


@dataclass(frozen=True)
class Verdict:
    """The strictest part wins. Equally strict parts are all named, so that one cannot hide behind another."""

    findings: tuple[Finding, ...]

    @property
    def tier(self) -> Tier:
        return max((finding.tier for finding in self.findings), default=Tier.LOW)

    @property
    def deciding(self) -> list[Finding]:
        tier = self.tier
        strictest = [finding for finding in self.findings if finding.tier == tier]
        return [finding for finding in strictest if finding.waived_by] or strictest

    @property
    def rule(self) -> str:
        return ", ".join(dict.fromkeys(finding.waived_by or finding.rule for finding in self.deciding))

    @property
    def reason(self) -> str:
        reasons = list(dict.fromkeys(finding.reason for finding in self.deciding))
        return " ".join(reasons[:10]) + (f" And {len(reasons) - 10:,} more like these." if reasons[10:] else "")

    @property
    def built_in_risks(self) -> list[Finding]:
        """Waived or not."""
        return [each for each in self.findings if each.built_in and (each.tier >= Tier.HIGH or each.waived_by)]
