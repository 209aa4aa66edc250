"""Finds every program that a bash command would start, through pipelines, substitutions and wrappers."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from agents.policy.invocations import Invocation
from agents.policy.words import UNKNOWN, Expander, Words, output_of, walk
from agents.policy.wrappers import MAX_DEPTH, Program, operands, unwrap

_BASH = Language(tree_sitter_bash.language())
_INERT_HEREDOC = re.compile(rb"<<-? *(['\"])(\w+)\1(?P<rest>.*)\n(?:.*\n)*?\t*\2$", re.MULTILINE)
_SETS_VARIABLES = ("getopts", "mapfile", "printf", "read", "readarray")
_PASSES_LINES_ON = ("grep", "head", "sort", "tail", "uniq")
_MAY_UNDO_A_CD = re.compile(r"`|(?<!\$)\(|\$\( *cd|\|\||(?<![&>])&(?![&>])|\bcd +-|\bp(op|ush)d|(sh|env) +-")
_MAY_GO_ON_AFTER_A_FAILED_CD = re.compile(r"[;\n]")
_MAX_PROGRAMS = 2000
_MAX_STARTS = 16


def programs(script: str) -> list[Program]:
    """In order. One that cannot be read has the name UNKNOWN."""
    found = list(islice(_programs(script, {"HOME": ["~"], "PWD": ["."]}, 0), _MAX_PROGRAMS))
    return found + [Program([UNKNOWN])] * (len(found) == _MAX_PROGRAMS)


def located(script: str, starts: Sequence[str]) -> Iterator[tuple[Program, Sequence[str]]]:
    """Each program, with the folders that it may work in. git's -C is taken out of its words."""
    may_undo, may_go_on = _MAY_UNDO_A_CD.search(script), _MAY_GO_ON_AFTER_A_FAILED_CD.search(script)
    for program in programs(script):
        words, here = program.words, starts
        if words[0] in ("cd", "pushd") and len(words) > 1:
            # Scratch work is too common to ask about. If its `cd` does fail, the diff shows what was lost.
            holds = not may_undo and (not may_go_on or words[-1].startswith("/tmp"))
            starts = list(dict.fromkeys([*_moved(starts, words[-1]), *([] if holds else starts)]))[:_MAX_STARTS]
        while at := _gits_folder_option(words):
            words, here = [*words[:at], *words[at + 2 :]], _moved(here, words[at + 1])
        yield replace(program, words=words), here


def invocation_of(program: Program, starts: Sequence[str]) -> Invocation:
    return Invocation.of(program.words, _moved(starts, program.folder) if program.folder else ())


def _moved(starts: Sequence[str], folder: str) -> list[str]:
    return [posixpath.normpath(posixpath.join(start, re.sub("^~", "/home", folder)))[:4096] for start in starts]


def _gits_folder_option(words: Words) -> int | None:
    """Where -C is, if it stands before the verb and has its value."""
    if words[0] != "git":
        return None
    before_verb = words[: len(words) - len(operands(words[1:], ("-C", "-c")))]
    return words.index("-C") if "-C" in before_verb[:-1] else None


def _programs(script: str, variables: dict[str, Words], depth: int) -> Iterator[Program]:
    source = script.replace("\\\n", "").encode(errors="replace")
    root = _parse(source)
    if root.has_error:
        source = _INERT_HEREDOC.sub(rb"\g<rest>", source)  # The grammar misreads what follows one on its line.
        root = _parse(source)
    if root.has_error or depth > MAX_DEPTH:
        yield Program([UNKNOWN])
    if depth > MAX_DEPTH:
        return
    for words, piped in _commands(root, Expander(source, variables)):
        for each in unwrap(words, piped):
            yield from _programs(each, variables, depth + 1) if isinstance(each, str) else [each]


def _commands(root: Node, expander: Expander) -> Iterator[tuple[Words, Words]]:
    """Each reading of each command, and what is piped into it."""
    printed = [UNKNOWN]
    for node in walk(root):
        expander.note(node)
        if node.type == "command" and (name := node.child_by_field_name("name")):
            piped = printed if node.prev_sibling and node.prev_sibling.type == "|" else [UNKNOWN]
            readings = [words for words in expander.readings([name, *_arguments(node)]) if words]
            for words in readings:
                yield words, piped
                for variable in words[1:] if words[0] in _SETS_VARIABLES else ():
                    expander.assign(variable, [UNKNOWN])
            only_filters = expander.text(name) in _PASSES_LINES_ON
            printed = piped if only_filters else [path for words in readings for path in output_of(words)]
        elif node.type == "file_redirect" and any(">" in part.type for part in node.children):
            for words in expander.readings(node.children_by_field_name("destination")[:1]):
                if words and not re.fullmatch(r"/dev/(null|std\w+)|\d|-", words[0]):
                    yield [">", *words], []


def _parse(source: bytes) -> Node:
    """The grammar's scanner can crash the process on a wide character, so it is shown letters in their place."""
    return Parser(_BASH).parse(re.sub(rb"[\x80-\xff]", b"x", source)).root_node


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
