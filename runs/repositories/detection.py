"""Guesses a project's set-up, test and lint commands from its files."""

import json
import re
import shlex
import tomllib
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

Commands = dict[str, str]

_PYTHON_TEST_FILE = re.compile(r"(^|/)(test_[^/]*|[^/]*_test|tests)\.py$")
_PYTHON_REQUIREMENTS = re.compile(r"((dev|test)[-_])?requirements([-_/](dev|tests?|testing))?\.txt")
_TEST_GROUPS = ("test", "tests", "testing", "dev")


@dataclass(frozen=True)
class Tree:
    files: frozenset[str]
    read: Callable[[str], str]

    def under(self, folder: str) -> "Tree":
        if not folder:
            return self
        inside = (path.removeprefix(f"{folder}/") for path in self.files if path.startswith(f"{folder}/"))
        return Tree(frozenset(inside), lambda path: self.read(f"{folder}/{path}"))

    def has(self, *paths: str) -> bool:
        return not self.files.isdisjoint(paths)

    def text(self, path: str) -> str:
        return self.read(path) if path in self.files else ""


def detect(tree: Tree, given: Mapping[str, str]) -> Commands:
    """The first kind of project that has tests, else the first that is there at all."""
    found = []
    for detector in (_python_project, _node, _go, _rust, _maven, _gradle, _make, _python_scripts):
        # A manifest that is broken, or not shaped as its format says, is simply no evidence.
        with suppress(AttributeError, TypeError, ValueError):
            found.append(detector(tree, given))
    return max(found, key=lambda commands: ("test" in commands, bool(commands)))


def _python_project(tree: Tree, given: Mapping[str, str]) -> Commands:
    return _python(tree, given) if tree.has("pyproject.toml", "setup.py", "requirements.txt") else {}


def _python_scripts(tree: Tree, given: Mapping[str, str]) -> Commands:
    return _python(tree, given) if any(path.endswith(".py") for path in tree.files) else {}


def _python(tree: Tree, given: Mapping[str, str]) -> Commands:
    project = tomllib.loads(tree.text("pyproject.toml"))
    tools, commands = project.get("tool", {}), {}
    if tree.has("manage.py") and "pytest" not in tools and not tree.has("pytest.ini", "conftest.py"):
        commands["test"] = "python3 manage.py test"
    elif any(map(_PYTHON_TEST_FILE.search, tree.files)):
        commands["test"] = "python3 -m pytest"
    if "ruff" in tools or tree.has("ruff.toml", ".ruff.toml"):
        commands["lint"] = "ruff check ."
    elif tree.has(".flake8") or "[flake8]" in tree.text("setup.cfg"):
        commands["lint"] = "flake8"
    in_use = " ".join({**commands, **given}.values())
    wanted = _python_packages(tree, project) + [tool for tool in ("pytest", "ruff", "flake8") if tool in in_use]
    if wanted:
        commands["setup"] = shlex.join(["pip", "install", *wanted])
    return commands


def _python_packages(tree: Tree, project: dict[str, Any]) -> list[str]:
    wanted = [part for path in sorted(tree.files) if _PYTHON_REQUIREMENTS.fullmatch(path) for part in ("-r", path)]
    if tree.has("setup.py") or project.keys() & {"project", "build-system"}:
        extras = project.get("project", {}).get("optional-dependencies", {})
        wanted += ["-e", next((f".[{name}]" for name in _TEST_GROUPS if name in extras), ".")]
    groups = project.get("dependency-groups", {})
    group: list[object] = next((groups[name] for name in _TEST_GROUPS if name in groups), [])
    return wanted + [requirement for requirement in group if isinstance(requirement, str)]


def _node(tree: Tree, given: Mapping[str, str]) -> Commands:
    package = json.loads(tree.text("package.json") or "{}")
    if tree.has("pnpm-lock.yaml"):
        manager, setup = "pnpm", "pnpm install --frozen-lockfile"
    elif tree.has("yarn.lock"):
        manager, setup = "yarn", "yarn install --frozen-lockfile"
    else:
        manager, setup = "npm", "npm ci" if tree.has("package-lock.json") else "npm install --no-package-lock"
    commands = {"setup": setup} if package.keys() & {"dependencies", "devDependencies", "workspaces"} else {}
    for kind in ("test", "lint"):
        if "no test specified" not in package.get("scripts", {}).get(kind, "no test specified"):
            commands[kind] = f"{manager} run {kind}"
    return commands


def _go(tree: Tree, given: Mapping[str, str]) -> Commands:
    return {"setup": "go mod download", "test": "go test ./...", "lint": "go vet ./..."} if tree.has("go.mod") else {}


def _rust(tree: Tree, given: Mapping[str, str]) -> Commands:
    if not tree.has("Cargo.toml"):
        return {}
    uses_clippy = tree.has("clippy.toml", ".clippy.toml") or "lints.clippy" in tree.text("Cargo.toml")
    return {"setup": "cargo fetch", "test": "cargo test"} | ({"lint": "cargo clippy"} if uses_clippy else {})


def _maven(tree: Tree, given: Mapping[str, str]) -> Commands:
    return {"test": "mvn --batch-mode test"} if tree.has("pom.xml") else {}


def _gradle(tree: Tree, given: Mapping[str, str]) -> Commands:
    if not tree.has("build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"):
        return {}
    return {"test": f"{'./gradlew' if tree.has('gradlew') else 'gradle'} --no-daemon test"}


def _make(tree: Tree, given: Mapping[str, str]) -> Commands:
    targets = set(re.findall(r"^(\w+) *:(?!=)", tree.text("Makefile") or tree.text("makefile"), re.MULTILINE))
    candidates = (("setup", "setup"), ("test", "check"), ("test", "test"), ("lint", "lint"))
    return {kind: f"make {target}" for kind, target in candidates if target in targets}
