"""What the words of a parsed script expand to, as far as the script itself tells."""

import re
import shlex
from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise, product
from math import prod

from tree_sitter import Node

# Stands for whatever is only known when the command runs.
UNKNOWN = "\ufffc"

Words = list[str]

_EXPANSIONS = {
    *("ansi_c_string", "arithmetic_expansion", "array", "brace_expression", "command_substitution"),
    *("expansion", "process_substitution", "simple_expansion"),
}
_VARIABLE = re.compile(r"\$(\w+)|\${(\w+)(?::?-([\w./ -]+))?}")
_FIRST_PLACEHOLDER = 0xF0000
_MAX_READINGS = 32
_MAX_VALUE_CHARACTERS = 2000
_NARROWING_TESTS = {"-empty", "-mmin", "-mtime", "-newer", "-path", "-regex", "-size"}


class Expander:
    """Is shown a script's nodes in order. A variable may hold any value that it has been given so far."""

    def __init__(self, source: bytes, values: dict[str, Words]) -> None:
        self._source = source
        self._values = values

    def note(self, node: Node) -> None:
        if node.type == "variable_assignment" and (name := node.child_by_field_name("name")):
            value = node.child_by_field_name("value")
            given = [" ".join(words) for words in self.readings([value])] if value else [""]
            self.assign(self.text(name), [UNKNOWN] if node.children[1].type == "+=" else given)
        elif node.type == "for_statement" and (name := node.child_by_field_name("variable")):
            given = [word for words in self.readings(node.children_by_field_name("value")) for word in words]
            self.assign(self.text(name), given or [UNKNOWN])

    def assign(self, name: str, given: Words) -> None:
        values = list(dict.fromkeys([*self._values.get(name, []), *given]))
        too_much = len(values) > _MAX_READINGS or max(map(len, values)) > _MAX_VALUE_CHARACTERS
        self._values[name] = [UNKNOWN] if too_much else values

    def readings(self, nodes: Sequence[Node], *, nested: bool = False) -> list[Words]:
        """Each list of words that the nodes may expand to."""
        expansions: list[Node] = []
        templates = [self._template(node, expansions) for node in nodes]
        if not expansions:
            return [templates]
        choices = [self._choices(expansion, nested) for expansion in expansions]
        if prod(map(len, choices)) > _MAX_READINGS:
            choices = [values if len(values) == 1 else [UNKNOWN] for values in choices]
        tables = (dict(enumerate(values, _FIRST_PLACEHOLDER)) for values in product(*choices))
        return [[word for each in templates for word in each.translate(table).split("\0") if word] for table in tables]

    def text(self, node: Node) -> str:
        return self._source[node.start_byte : node.end_byte].decode(errors="replace")

    def _template(self, node: Node, expansions: list[Node]) -> str:
        """The word without its quotes, and with a placeholder character for each expansion."""
        pieces, position = [], node.start_byte
        for part in walk(node, stop_at=_EXPANSIONS):
            if part.type in _EXPANSIONS:
                pieces += [self._source[position : part.start_byte], chr(_FIRST_PLACEHOLDER + len(expansions)).encode()]
                position = part.end_byte
                expansions.append(part)
        text = b"".join([*pieces, self._source[position : node.end_byte]]).decode(errors="replace")
        try:
            return " ".join(shlex.split(text)) if re.search(r"""['"\\]""", text) else text
        except ValueError:
            return UNKNOWN

    def _choices(self, expansion: Node, nested: bool) -> Words:
        values = [UNKNOWN]
        if variable := _VARIABLE.fullmatch(self.text(expansion).strip()):
            known, default = self._values.get(variable[1] or variable[2], []), variable[3]
            values = [*known, default] if default else known or values
        elif expansion.type == "command_substitution" and not nested and (commands := _alternatives(expansion)):
            readings = (words for each in commands for words in self.readings(each.named_children, nested=True))
            values = [value for words in readings for value in output_of(words)]
        is_quoted = expansion.parent is not None and expansion.parent.type == "string"
        return values if is_quoted else ["\0".join(value.split()) for value in values]


def _alternatives(substitution: Node) -> list[Node]:
    """The commands of `$(a)` or `$(a || b)`, and none of anything more involved."""
    parts = [part for child in substitution.named_children for part in walk(child, stop_at=["command"])]
    is_plain = len(substitution.named_children) == 1 and {part.type for part in parts} <= {"command", "list", "||"}
    return [part for part in parts if part.type == "command"] if is_plain else []


def output_of(words: Words) -> Words:
    """What a program prints, with paths as globs, for the few whose output follows from their words."""
    match words:
        case ["mktemp", *_]:
            return ["/tmp/tmp.XXXXXXXXXX"]
        case ["pwd"]:
            return ["."]
        case ["which", name] | ["command", "-v", name]:
            return [name]
        case ["nodenv" | "pyenv" | "rbenv", "init", *_] | ["fnm", "env", *_]:
            return ["export"]  # For `eval`, which only sets variables with it.
        case ["find", *arguments]:
            return _found_by(arguments)
    return [UNKNOWN]


def _found_by(arguments: Words) -> Words:
    starts = arguments[: next(at for at, word in enumerate([*arguments, "-"]) if word[:1] in "-(!")] or ["."]
    # What stands before `-prune -o` is left out, not sought.
    tests = arguments[max((at for at, two in enumerate(pairwise(arguments)) if two == ("-prune", "-o")), default=0) :]
    named = zip(["", *tests], tests, tests[1:], strict=False)
    names = [name for before, test, name in named if test in ("-name", "-iname") and before not in ("!", "-not")]
    if not names and not _NARROWING_TESTS.intersection(tests):
        return starts
    return [f"{start}/**/{name}" for start in starts[:20] for name in names[:20] or ["(some files)"]]


def walk(top: Node, stop_at: Collection[str] = ()) -> Iterator[Node]:
    stack = [top]
    while stack:
        node = stack.pop()
        yield node
        if node.type not in stop_at:
            stack += reversed(node.children)
