"""Programs that start other programs."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise, takewhile

from agents.policy.words import UNKNOWN, Words, output_of

MAX_DEPTH = 20

_SHELLS = {"ash", "bash", "dash", "fish", "ksh", "sh", "zsh"}
_PYTHON_RUNNER = "--directory --env-file --extra --from --group --package --project --python --spec --with -p"
# For each: its options that take a value, and how many words stand between those and the other program.
_WRAPPERS: dict[str, tuple[str, int]] = {
    **dict.fromkeys(("builtin", "busybox", "command", "coproc", "corepack", "nohup", "setsid", "unbuffer"), ("", 0)),
    **dict.fromkeys(("bunx", "npm exec", "npx", "pnpm dlx", "pnpm exec", "yarn dlx"), ("-p --package -w", 0)),
    **dict.fromkeys(("pipx run", "uv run", "uv tool run", "uvx"), (_PYTHON_RUNNER, 0)),
    **dict.fromkeys(("bundle exec", "hatch run", "pdm run", "pipenv run", "poetry run", "yarn exec"), ("", 0)),
    **dict.fromkeys(("conda run", "micromamba run"), ("-n --name -p --prefix", 0)),
    **dict.fromkeys(("cross-env", "git bisect run", "xvfb-run"), ("", 0)),
    "dotenv": ("-e", 0),
    "env": ("-u --unset", 0),
    "exec": ("-a", 0),
    "flock": ("-w -E", 1),
    "ionice": ("-c -n", 0),
    "nice": ("-n", 0),
    "stdbuf": ("-i -o -e", 0),
    "strace": ("-e -o -s", 0),
    "taskset": ("", 1),
    "time": ("-f -o", 0),
    "timeout": ("-k -s --kill-after --signal", 1),
}
_XARGS_OPTIONS = ("-a", "-d", "-E", "-I", "-L", "-n", "-P", "-s", "-j", "--max-args", "--max-procs")
_FIND_ACTIONS = ("-exec", "-execdir", "-ok", "-okdir")
_IN_THE_WORKSPACE = re.compile(r"(\./)?(\w[\w.-]*/)+\S+|\./[^\s/]+")


@dataclass(frozen=True)
class Program:
    # The first is its name, without any folder. A redirection to a file comes as the program `>`.
    words: Words
    # It only starts what follows.
    is_wrapper: bool = False
    # What stood before its name, if it was started by its path.
    folder: str = ""


def unwrap(words: Words, piped: Sequence[str] = (UNKNOWN,), depth: int = 0) -> Iterator[Program | str]:
    """The program and all that it starts. A script that it hands to a shell comes as text."""
    if not words:
        return
    (folder, _, name), arguments = words[0].rpartition("/"), words[1:]
    if name != "[" and re.search(rf"[*?\[{{\s{UNKNOWN}]", name):
        name = "(a script)" if _IN_THE_WORKSPACE.fullmatch(words[0]) else UNKNOWN
    if depth > MAX_DEPTH:
        name = UNKNOWN
    inner = _started_by(name, arguments, piped)
    yield Program(
        [name, *arguments], is_wrapper=bool(inner) and name not in ("find", "git", "pnpm", "yarn"), folder=folder
    )
    for each in inner:
        yield from [each] if isinstance(each, str) else unwrap(each, piped, depth + 1)


def operands(words: Sequence[str], value_options: Collection[str] = ()) -> Words:
    """The words from the first one that is not an option."""
    position = 0
    while position < len(words) and words[position].startswith(("-", "+")):
        position += 2 if words[position] in value_options else 1
    return list(words[position:])


def _started_by(name: str, arguments: Words, piped: Sequence[str]) -> list[Words | str]:
    match [name, *arguments]:
        case [shell, *_] if shell in _SHELLS:
            return _shell(arguments)
        case ["source" | ".", script, *_]:
            return _shell([script])
        case ["eval", *_]:
            return [" ".join(arguments)]
        case ["watch", *_]:
            return [" ".join(operands(arguments, ["-n"]))]
        case ["trap", script, _, *_] if not script.startswith("-"):
            return [script]
        case ["alias", *_]:
            return [definition.partition("=")[2] for definition in arguments]
        case ["command", "-v" | "-V", *names]:
            return [["which", *names]]
        case ["env", *_] if any(re.match("-S|--split-string", word) for word in arguments[:3]):
            return [[UNKNOWN]]
        case ["env", "-C" | "--chdir", folder, *rest]:
            return [["pushd", folder], ["env", *rest]]
        case ["xargs" | "parallel", *_]:
            return _fed(arguments, piped)
        case ["find", *_]:
            return _run_by_find(arguments)
        case [python, "-m", *module] if re.fullmatch(r"python[\d.]*", python):
            return [module] if module else []
        case ["git", *_] if "foreach" in arguments:
            return [" ".join(operands(arguments[arguments.index("foreach") + 1 :]))]
        case ["git", *_] if "rebase" in arguments:
            return [script for option, script in pairwise(arguments) if option in ("-x", "--exec")]
        case ["flock" | "npx" | "script", *_] if "-c" in arguments[:3]:
            return list(arguments[arguments.index("-c") + 1 :][:1])
    for count in (2, 1, 0):
        if wrapper := _WRAPPERS.get(" ".join([name, *arguments[:count]])):
            inner = operands(arguments[count:], wrapper[0].split())[wrapper[1] :]
            while inner and re.match(r"\w+=", inner[0]):
                inner.pop(0)
            # A package runner takes `name@version`.
            return [[re.sub(r"(?<=\w)(@|==)[\w.^~-]*$", "", inner[0]), *inner[1:]]] if inner else []
    # These two also start an installed program by its bare name.
    inner = operands(arguments, ("--cwd", "--dir", "--filter", "-C", "-F")) if name in ("pnpm", "yarn") else []
    return [inner] if inner and re.fullmatch(r"[\w@/.-]+", inner[0]) and UNKNOWN not in "".join(inner) else []


def _shell(arguments: Words) -> list[Words | str]:
    rest = operands(arguments, ("-o", "+o", "-O", "-eo", "-euo", "-euxo", "-exo", "--rcfile"))
    flags = "".join(word for word in arguments[: len(arguments) - len(rest)] if not word.startswith("--"))
    if "n" in flags or "--version" in arguments:
        return []
    if "c" in flags and rest:
        return [rest[0]]
    if rest and "s" not in flags and rest[0] != UNKNOWN and not rest[0].startswith(("/dev/", "/proc/")):
        folder, _, name = rest[0].rpartition("/")
        return [[f"{folder}/{name}" if folder and re.fullmatch(r"[\w.-]+", name) else f"./{name}", *rest[1:]]]
    return [[UNKNOWN]]  # It runs whatever is piped into it.


def _fed(arguments: Words, piped: Sequence[str]) -> list[Words | str]:
    inner = operands(arguments, _XARGS_OPTIONS)
    options = " ".join(arguments[: len(arguments) - len(inner)])
    if placeholder := re.search(r"-I ?(\S+)", options):
        return [[word.replace(placeholder[1], each) for word in inner] for each in _few(piped)]
    return [[*inner, *piped]] if inner else []


def _run_by_find(arguments: Words) -> list[Words | str]:
    tests = list(takewhile(lambda word: word not in _FIND_ACTIONS, arguments))
    found = output_of(["find", *tests])
    started: list[Words | str] = [["rm", "-r", *found]] if "-delete" in arguments else []
    rest = iter(arguments)
    for word in rest:
        if word in _FIND_ACTIONS:
            inner = list(takewhile(lambda word: word not in (";", "+"), rest))
            started += [[word.replace("{}", each) for word in inner] for each in _few(found)]
    return started


def _few(paths: Sequence[str]) -> Sequence[str]:
    return paths if len(paths) <= 12 else [UNKNOWN]
