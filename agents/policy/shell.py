"""Finds every program that a bash command would start, through pipelines, substitutions and wrappers."""

import re
import shlex
from collections.abc import Collection, Iterator, Sequence

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

# Stands for whatever is only known when the command runs.
UNKNOWN = "\ufffc"

_BASH = Language(tree_sitter_bash.language())
_EXPANSIONS = {
    *("ansi_c_string", "arithmetic_expansion", "brace_expression", "command_substitution"),
    *("expansion", "process_substitution", "simple_expansion"),
}
_SHELLS = {"bash", "dash", "ksh", "sh", "zsh"}
# For each program that starts another: its options that take a value, and the words before the other.
_WRAPPERS: dict[str, tuple[str, int]] = {
    **dict.fromkeys(("builtin", "busybox", "command", "coproc", "nohup", "setsid"), ("", 0)),
    "env": ("-u --unset -C --chdir", 0),
    "exec": ("-a", 0),
    "flock": ("-w -E", 1),
    "nice": ("-n", 0),
    "npx": ("-p --package", 0),
    "stdbuf": ("-i -o -e", 0),
    "time": ("-f -o", 0),
    "timeout": ("-k -s --kill-after --signal", 1),
    "uvx": ("--from --with", 0),
    "watch": ("-n", 0),
    "xargs": ("-a -d -E -I -L -n -P -s", 0),
}
_RUNNERS = {("bundle", "exec"), ("pipx", "run"), ("pnpm", "exec"), ("poetry", "run"), ("uv", "run")}
_INERT_HEREDOC = re.compile(rb"<<-? *(['\"])(\w+)\1(?P<rest>.*)\n(?:.*\n)*?\t*\2$", re.MULTILINE)
_MAX_DEPTH = 20

Words = list[str]


def programs(script: str, depth: int = 0) -> Iterator[Words]:
    """Each as its words, in order. One that cannot be read comes as `[UNKNOWN]`."""
    source = script.replace("\\\n", "").encode(errors="replace")
    root = _parse(source)
    if root.has_error:
        source = _INERT_HEREDOC.sub(rb"\g<rest>", source)  # The grammar misreads what follows one on its line.
        root = _parse(source)
    if root.has_error or depth > _MAX_DEPTH:
        yield [UNKNOWN]
    if depth > _MAX_DEPTH:
        return
    for node in _walk(root):
        if node.type == "command" and (name := node.child_by_field_name("name")):
            words = [_word(part, source) for part in (name, *_arguments(node))]
            yield from _unwrap(words, depth)


def operands(words: Sequence[str], value_options: Collection[str] = ()) -> Words:
    """The words from the first one that is not an option."""
    position = 0
    while position < len(words) and words[position].startswith(("-", "+")):
        position += 2 if words[position] in value_options else 1
    return list(words[position:])


def _parse(source: bytes) -> Node:
    """The grammar's scanner can crash the process on a wide character, so it is shown letters in their place."""
    return Parser(_BASH).parse(re.sub(rb"[\x80-\xff]", b"x", source)).root_node


def _unwrap(words: Words, depth: int) -> Iterator[Words]:
    if not words:
        return
    name, arguments = words[0].rpartition("/")[2], words[1:]
    if depth > _MAX_DEPTH or (name != "[" and re.search(r"[*?\[{\s]", name)):
        yield [UNKNOWN, *arguments]
    elif name in _SHELLS:
        yield from _shell(arguments, depth)
    elif name == "eval":
        yield from programs(" ".join(arguments), depth + 1)
    elif name == "command" and arguments[:1] in (["-v"], ["-V"]):
        yield ["which", *arguments[1:]]
    elif name == "env" and any(word.startswith(("-S", "--split-string")) for word in arguments[:1]):
        yield [UNKNOWN]
    elif name in _WRAPPERS:
        value_options, skipped = _WRAPPERS[name]
        inner = operands(arguments, value_options.split())[skipped:]
        while inner and re.match(r"\w+=", inner[0]):
            inner.pop(0)
        # xargs adds words that it reads as it runs.
        yield from _unwrap([*inner, UNKNOWN] if inner and name == "xargs" else inner, depth + 1)
    elif (name, *arguments[:1]) in _RUNNERS or (name.startswith("python") and arguments[:1] == ["-m"]):
        yield from _unwrap(operands(arguments[1:], ("--with", "--python", "--project")), depth + 1)
    else:
        yield [name, *arguments]
        if name == "find":
            for position, word in enumerate(arguments):
                if word in ("-exec", "-execdir", "-ok"):
                    yield from _unwrap(arguments[position + 1 :], depth + 1)
                    break


def _shell(arguments: Words, depth: int) -> Iterator[Words]:
    rest = operands(arguments, ("-o", "+o", "-eo", "-euo", "-euxo"))
    flags = "".join(word for word in arguments[: len(arguments) - len(rest)] if not word.startswith("--"))
    if "c" in flags and rest:
        yield from programs(rest[0], depth + 1)
    elif (rest and "s" not in flags and rest[0] != UNKNOWN) or "n" in flags or "--version" in arguments:
        yield ["sh", *arguments]
    else:
        yield [UNKNOWN]  # It runs whatever is piped into it.


def _arguments(command: Node) -> list[Node]:
    arguments = command.children_by_field_name("argument")
    # In `a && git >log push`, the grammar redirects the whole list, and takes `push` for a second target.
    statement = command
    while statement.parent and statement.end_byte == command.end_byte:
        statement = statement.parent
    if statement.type == "redirected_statement":
        for redirect in statement.children_by_field_name("redirect"):
            if redirect.start_byte >= command.end_byte:
                arguments += redirect.children_by_field_name("destination")[1:]
    return arguments


def _word(node: Node, source: bytes) -> str:
    text, pieces, position = source[node.start_byte : node.end_byte], [], 0
    for part in _walk(node, stop_at=_EXPANSIONS):
        if part.type in _EXPANSIONS:
            start = part.start_byte - node.start_byte
            in_home = re.match(rb'\$(HOME|{HOME})"?/', text[start:])
            pieces += [text[position:start].decode(errors="replace"), "~" if in_home else UNKNOWN]
            position = part.end_byte - node.start_byte
    try:
        return " ".join(shlex.split("".join([*pieces, text[position:].decode(errors="replace")])))
    except ValueError:
        return UNKNOWN


def _walk(top: Node, stop_at: Collection[str] = ()) -> Iterator[Node]:
    stack = [top]
    while stack:
        node = stack.pop()
        yield node
        if node.type not in stop_at:
            stack += reversed(node.children)
