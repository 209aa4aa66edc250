from dataclasses import dataclass
from enum import IntEnum


class Tier(IntEnum):
    LOW = 0
    MEDIUM = 1
    HIGH = 2
    DENIED = 3


@dataclass(frozen=True)
class Verdict:
    tier: Tier
    rule: str
    reason: str
