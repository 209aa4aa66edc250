"""The built-in rules, from rules.toml."""

import tomllib
from collections import defaultdict
from dataclasses import dataclass, field, replace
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
_EXEMPTIONS = {name: [Invocation.of(each.split()) for each in rule.unless] for name, rule in RULES.items()}


def rule_for(call: Invocation) -> Rule:
    """The strictest that matches."""
    candidates = _PATTERNS.get(call.program, []) + _PATTERNS["*"]
    matching = [rule for rule, pattern in candidates if call.begins_like(pattern) and not _is_exempt(call, rule)]
    if matching:
        return max(matching, key=lambda rule: rule.tier)
    certain = ((rule, pattern) for rule, pattern in candidates if rule.tier >= Tier.HIGH and not rule.is_a_guess)
    might = any(call.begins_like(pattern, or_might=True) and not _is_exempt(call, rule) for rule, pattern in certain)
    return RULES["hidden" if might else "ordinary"]


def _is_exempt(call: Invocation, rule: Rule) -> bool:
    if rule.tier == Tier.HIGH and not call.operands and call.options == {"--version"}:
        return True
    switched_on = replace(call, options={each for each in call.options if not each.endswith(("=false", "=none"))})
    return not call.has("--no-dry-run") and any(map(switched_on.begins_like, _EXEMPTIONS[rule.name]))
