"""A program's words, sorted into operands and options, and the patterns that rules match them with."""

import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

from agents.policy.words import UNKNOWN, Words

_VALUE_OPTIONS = {
    program: options.split()
    for program, options in tomllib.loads(Path(__file__).with_name("value_options.toml").read_text()).items()
}
# `make ENV=prod test deploy` deploys.
_RUNS_EVERY_OPERAND = re.compile(r"make|gradlew?|mvnw?|rake")


@dataclass
class Invocation:
    program: str
    operands: Words = field(default_factory=list)
    # `-rf` is there as `-r` and `-f`, and an option with its value as `-n=prod`.
    options: set[str] = field(default_factory=set)
    # Of a program whose options are not known: the operands that may be the value of one.
    maybe_values: set[int] = field(default_factory=set)
    # Where the program may be, if it was started by its path.
    folders: Words = field(default_factory=list)

    @classmethod
    def of(cls, words: Words, folders: Sequence[str] = ()) -> "Invocation":
        name = re.sub(r"^(python|pip)[\d.]+$", r"\1", words[0].lower())
        call, takes_value = cls(name, folders=list(folders)), _VALUE_OPTIONS.get(words[0], ())
        rest = iter(words[1:])
        for word in rest:
            if word in takes_value:
                call.options.add(f"{word}={next(rest, '')}".removesuffix("="))
            elif word[:2] in takes_value:
                call.options.add(f"{word[:2]}={word[2:].lstrip('=')}")
            elif word[:1] == "-" or (word[:1] == "+" and call.program == "cargo"):
                is_cluster = re.fullmatch(r"-[a-zA-Z]{2,4}", word)
                call.options |= {f"-{letter}" for letter in word[1:]} if is_cluster else {word}
                if not takes_value and "=" not in word:
                    call.maybe_values.add(len(call.operands))
            else:
                call.operands.append(word)
        return call

    def has(self, *wanted: str) -> bool:
        """Whether any of these options is given, with or without a value."""
        return any(
            fnmatchcase(given, each) or given.partition("=")[0] == each for each in wanted for given in self.options
        )

    def values(self, *names: str) -> Words:
        return [option.partition("=")[2] for option in sorted(self.options) if option.partition("=")[0] in names]

    def begins_like(self, pattern: "Invocation", *, or_might: bool = False) -> bool:
        """The pattern's operands come first, and its options anywhere. `or_might` lets UNKNOWN be any of them."""
        if not fnmatchcase(self.program, pattern.program) or not all(map(self.has, pattern.options)):
            return False
        matched, in_any_order = {0}, _RUNS_EVERY_OPERAND.fullmatch(self.program)
        for position, operand in enumerate(self.operands):
            if not matched or len(pattern.operands) in matched:
                break
            if or_might and operand.startswith(UNKNOWN) and position not in self.maybe_values:
                return True
            went_on = {count + 1 for count in matched if _is_like(operand, pattern.operands[count])}
            matched = went_on | (matched if in_any_order or position in self.maybe_values else set())
        return len(pattern.operands) in matched

    def is_just(self, pattern: "Invocation") -> bool:
        """For a rule that allows: nothing but what the pattern names, unless it ends in `*`."""
        is_open = pattern.operands[-1:] == ["*"]
        wanted = pattern.operands[:-1] if is_open else pattern.operands
        given = self.operands[: len(wanted)] if is_open else self.operands
        return (
            self.program == pattern.program
            and UNKNOWN not in "".join([*self.operands, *self.options])
            and len(given) == len(wanted)
            and all(map(_is_like, given, wanted))
            and all(map(self.has, pattern.options))
            and (is_open or len(self.options) == len(pattern.options))
        )


def _is_like(word: str, wanted: str) -> bool:
    return fnmatchcase(word.lower(), wanted.lower())
