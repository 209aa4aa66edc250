"""The rules in rules.toml."""

import tomllib
from dataclasses import dataclass
from pathlib import Path

from agents.policy.shell import UNKNOWN, Words, operands
from agents.policy.tiers import Tier, Verdict

_FILE = tomllib.loads(Path(__file__).with_name("rules.toml").read_text())


@dataclass(frozen=True)
class Rule:
    verdict: Verdict
    commands: list[Words]
    matches: list[str]
    ignores: list[str]

    def applies_to(self, words: Words) -> bool:
        return any(verbs(words, len(command)) == command for command in self.commands if command[0] == words[0])

    def might_apply_to(self, words: Words) -> bool:
        """Whether a word that is only known at run time could make it apply."""
        for command in self.commands:
            given = verbs(words, len(command)) if command[0] == words[0] else []
            first_difference = next((word for word, wanted in zip(given, command, strict=False) if word != wanted), "")
            if UNKNOWN in first_difference:
                return True
        return False


def verbs(words: Words, count: int) -> Words:
    """The program and its first operands, without the options between them."""
    found, rest = words[:1], words[1:]
    while len(found) < count and (rest := after_options(words[0], rest)):
        found.append(rest.pop(0))
    return found


def after_options(program: str, arguments: Words) -> Words:
    return operands(arguments, _FILE["value_options"].get(program, ()))


RULES = [
    Rule(
        Verdict(Tier[rule["tier"].upper()], rule["name"], rule["reason"]),
        [command.split() for command in rule["commands"]],
        rule["matches"],
        rule["ignores"],
    )
    for rule in _FILE["rule"]
]
