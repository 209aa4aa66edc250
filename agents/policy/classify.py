"""Decides when to ask. What is possible is decided by the sandbox, so a miss here reaches nothing."""

import posixpath
import re
from collections.abc import Iterator

from agents.policy.deletions import Folders
from agents.policy.rules import RULES
from agents.policy.shell import UNKNOWN, Words, programs
from agents.policy.tiers import Tier, Verdict

_ORDINARY = Verdict(Tier.MEDIUM, "ordinary", "It runs in the sandbox and is recorded.")
_HIDDEN = Verdict(Tier.HIGH, "hidden", "What it would run cannot be read from the command.")
_DELETES_UNKNOWN = "It deletes folders whose names cannot be read from the command."
_DEFINES_ALIAS = re.compile(r" (-c|config( --?\w+| set)*) alias\.", re.IGNORECASE)
_WRITES_A_FILE = re.compile(r">(?!\s*/dev/null|&)")


def classify(command: str, folders: Folders) -> Verdict:
    """The strictest part wins. Equally strict parts are all named, so that one cannot hide behind another."""
    verdicts = list(dict.fromkeys(_verdicts(command, folders))) or [_ORDINARY]
    tier = max(verdict.tier for verdict in verdicts)
    strictest = [verdict for verdict in verdicts if verdict.tier == tier]
    rules = ", ".join(dict.fromkeys(verdict.rule for verdict in strictest))
    return Verdict(tier, rules, " ".join(verdict.reason for verdict in strictest[:10]))


def _verdicts(command: str, folders: Folders) -> Iterator[Verdict]:
    # Outside a plain && chain, a `cd` may fail or be undone, so a program may start in any folder seen so far.
    starts, plain_chain = [folders.root], not re.search(r"[;(|`\n]|(?<![&>])&(?![&>])|\bcd +-|\bpopd|sh +-", command)
    for words in programs(command):
        yield _by_rule(words)
        if words[0] in ("cd", "pushd") and len(words) > 1:
            moved = (posixpath.normpath(posixpath.join(start, words[-1])) for start in starts)
            starts = list(dict.fromkeys([*moved, *([] if plain_chain else starts)]))[:32]
        if deleted := next(filter(None, (folders.deleted_by(words, start) for start in starts)), None):
            known = f"It deletes {deleted}, which this run did not create."
            yield Verdict(Tier.HIGH, "delete-folder", _DELETES_UNKNOWN if deleted == UNKNOWN else known)
    if _WRITES_A_FILE.search(command):
        yield _ORDINARY


def _by_rule(words: Words) -> Verdict:
    if UNKNOWN in words[0] or (words[0] == "git" and _DEFINES_ALIAS.search(" ".join(words))):
        return _HIDDEN
    for rule in RULES:
        if rule.applies_to(words):
            return rule.verdict
    if any(rule.might_apply_to(words) for rule in RULES if rule.verdict.tier >= Tier.HIGH):
        return _HIDDEN
    return _ORDINARY
