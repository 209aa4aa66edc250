"""The built-in rules, from rules.toml."""

import tomllib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from agents.policy.files import path_matcher
from agents.policy.invocations import Invocation
from agents.policy.tiers import Tier


@dataclass(frozen=True)
class Rule:
    name: str
    tier: Tier
    reason: str
    matches: list[str]
    ignores: list[str]
    commands: list[str] = field(default_factory=list)
    paths: list[str] = field(default_factory=list)
    unless: list[str] = field(default_factory=list)
    is_a_guess: bool = False


RULES = {
    rule["name"]: Rule(**rule | {"tier": Tier[rule["tier"].upper()]})
    for rule in tomllib.loads(Path(__file__).with_name("rules.toml").read_text())["rule"]
}
CRITICAL_PATHS = path_matcher(RULES["critical-path"].paths)

_PATTERNS: defaultdict[str, list[tuple[Rule, Invocation]]] = defaultdict(list)
for _rule in RULES.values():
    for _pattern in (Invocation.of(command.split()) for command in _rule.commands):
        _PATTERNS["*" if "*" in _pattern.program else _pattern.program].append((_rule, _pattern))


def rule_for(call: Invocation) -> Rule:
    """The strictest that matches."""
    candidates = list(_candidates(call))
    matching = [rule for rule, pattern in candidates if call.begins_like(pattern)]
    if matching:
        return max(matching, key=lambda rule: rule.tier)
    certain = (pattern for rule, pattern in candidates if rule.tier >= Tier.HIGH and not rule.is_a_guess)
    return RULES["hidden" if any(call.begins_like(pattern, or_might=True) for pattern in certain) else "ordinary"]


def _candidates(call: Invocation) -> Iterator[tuple[Rule, Invocation]]:
    patterns = [*_PATTERNS.get(call.program, ()), *_PATTERNS["*"]]
    return ((rule, pattern) for rule, pattern in patterns if not call.has(*rule.unless))
