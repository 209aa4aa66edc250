"""Finds credentials in text that is about to leave."""

import math
import re
import tomllib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

STORED = "a secret that Shiftboss stores"

_PATTERNS = {
    kind: re.compile(pattern)
    for kind, pattern in tomllib.loads(Path(__file__).with_name("leaks.toml").read_text()).items()
}
# Anything shorter is a placeholder, such as a local model server takes, and may be an ordinary word.
_SHORTEST_STORED = 16
_RANDOM_BITS_PER_CHARACTER = 4.2


@dataclass(frozen=True)
class Leak:
    kind: str
    value: str = field(repr=False)


def find_leaks(text: str, stored: Sequence[str]) -> Iterator[Leak]:
    # A token may be stored with a user's name before it.
    for value in dict.fromkeys(form for secret in stored for form in (secret, secret.rpartition(":")[2])):
        if len(value) >= _SHORTEST_STORED and value in text:
            yield Leak(STORED, value)
    for kind, pattern in _PATTERNS.items():
        for found in pattern.finditer(text):
            if found.lastgroup != "random" or _entropy(found["random"]) >= _RANDOM_BITS_PER_CHARACTER:
                yield Leak(kind, found[found.lastgroup or 0])


def masked(text: str, stored: Sequence[str]) -> str:
    for secret in {leak.value for leak in find_leaks(text, stored) if leak.kind == STORED}:
        text = text.replace(secret, "[redacted]")
    for pattern in _PATTERNS.values():
        text = pattern.sub(_masked_match, text)
    return text


def _masked_match(found: re.Match[str]) -> str:
    value = found[found.lastgroup or 0]
    if found.lastgroup == "random" and _entropy(value) < _RANDOM_BITS_PER_CHARACTER:
        return found[0]
    return found[0].replace(value, "[redacted]" + "\n" * value.endswith("\n"))


def _entropy(text: str) -> float:
    return -sum(count / len(text) * math.log2(count / len(text)) for count in Counter(text).values())
