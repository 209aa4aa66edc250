"""An ordinary fix asks nothing after the plan. Where the host has the toolchain, its commands really run."""

import json
import shutil
from dataclasses import dataclass

import pytest

from tests.agents.package_managers import host_home  # noqa: F401
from tests.support.api import outcome
from tests.support.upstream import no_upstream_proxy  # noqa: F401
from tests.twins.anthropic import call, command
from tests.twins.registry import RegistryTwin


@dataclass
class Project:
    program: str
    files: dict[str, str]
    broken: str
    commands: list[str]
    download: str
    test_command: str = ""


PYTHON = Project(
    "python3",
    {
        "requirements.txt": "tiny==1.0\n",
        "calc.py": "import tiny\n\n\ndef add(a, b):\n    return a - b\n",
        "test_calc.py": (
            "import unittest, calc\n\n\nclass Add(unittest.TestCase):\n"
            "    def test_add(self):\n        self.assertEqual(calc.add(2, 3), 5)\n"
        ),
    },
    "calc.py",
    [
        "pip install -q -r requirements.txt && pip list",
        "python -c 'import calc; print(calc.add(2, 3))'",
        "python3 - <<'EOF'\nfrom calc import add\nprint(add(-1, 1))\nEOF",
        "PYTHONPATH=. python -m pytest -x -q 2>&1 | tail -20",
        "ruff check . ; mypy calc.py",
        "python -m compileall -q . && find . -name __pycache__ -prune -exec rm -rf {} +",
    ],
    "/python/files/tiny-1.0-py3-none-any.whl",
    "python3 -m unittest",
)
NODE = Project(
    "npm",
    {
        ".gitignore": "node_modules\n",
        "package.json": json.dumps({"scripts": {"test": "node test.js"}, "dependencies": {"@acme/tiny": "1.0.0"}}),
        "calc.js": "require('@acme/tiny');\nexports.add = (a, b) => a - b;\n",
        "test.js": "require('assert').equal(require('./calc').add(2, 3), 5);\n",
    },
    "calc.js",
    [
        "npm install && npm ls --depth=0",
        "node -e \"console.log(require('./calc').add(2, 3))\"",
        "npm run lint --if-present; npx --no-install tsc --noEmit",
        "rm -rf node_modules && npm ci",
        "CI=1 npm test 2>&1 | tail -20",
    ],
    "/npm/@acme/tiny/-/tiny-1.0.0.tgz",
)
GO = Project(
    "go",
    {
        "go.mod": "module calc\n\ngo 1.18\n\nrequire tiny.example/tiny v1.0.0\n",
        "calc.go": 'package calc\n\nimport _ "tiny.example/tiny"\n\nfunc Add(a, b int) int { return a - b }\n',
        "calc_test.go": (
            'package calc\n\nimport "testing"\n\nfunc TestAdd(t *testing.T) {\n'
            "\tif Add(2, 3) != 5 {\n\t\tt.Fail()\n\t}\n}\n"
        ),
    },
    "calc.go",
    [
        # Many modules prefer a newer Go than the host has. Before Go 1.21, this fails and changes nothing.
        "go mod edit -toolchain=go1.99.0",
        "go version && go mod tidy",
        "gofmt -l -w . && go build ./... && go vet ./...",
        "go test -run TestAdd -count=1 -v ./... 2>&1 | tail -20",
    ],
    "/go/tiny.example/tiny/@v/v1.0.0.zip",
)
RUST = Project(
    "cargo",
    {
        ".gitignore": "target\n",
        "Cargo.toml": '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n[dependencies]\ntiny = "1"\n',
        "src/lib.rs": (
            "pub fn add(a: i32, b: i32) -> i32 {\n    a - b\n}\n\n"
            "#[test]\nfn adds() {\n    assert_eq!(add(2, 3), 5);\n}\n"
        ),
    },
    "src/lib.rs",
    [
        "cargo check && cargo tree",
        "cargo fmt --all; cargo clippy --all-targets -- -D warnings",
        "RUST_BACKTRACE=1 cargo test adds -- --nocapture 2>&1 | tail -20",
        "cargo clean",
    ],
    "/cargo/files/tiny/1.0.0/download",
)


@pytest.fixture
def mirror(dns, host_home, monkeypatch):  # noqa: F811
    dns["registry.example"] = ["127.0.0.1"]
    with RegistryTwin(tls=False) as mirror:
        monkeypatch.setenv("PIP_INDEX_URL", f"{mirror.url}/python/simple")
        monkeypatch.setenv("npm_config_registry", f"{mirror.url}/npm/")
        monkeypatch.setenv("GOPROXY", f"{mirror.url}/go")
        monkeypatch.setenv("GOSUMDB", "off")
        replacement = f'[source.mirror]\nregistry = "sparse+{mirror.url}/cargo/"\n'
        host_home(".cargo/config.toml", f'[source.crates-io]\nreplace-with = "mirror"\n{replacement}')
        yield mirror


@pytest.mark.parametrize("project", [PYTHON, NODE, GO, RUST], ids=lambda project: project.program)
def test_an_ordinary_fix_asks_nothing_after_the_plan(api, work, twin, make_remote, mirror, project):
    remote, has_toolchain = make_remote(files=project.files), bool(shutil.which(project.program))
    api.add(remote, test_command=project.test_command, accept_base_failures=not has_toolchain)
    before = ("git status --short && git log --oneline -5 && ls -la", f"grep -rni add {project.broken} | head")
    after = (*project.commands, "git diff --stat && git add -A && git commit -m 'Fix add'")
    fix = call("edit_file", path=f"calc/{project.broken}", old="a - b", new="a + b")
    twin.script("implement", *(command(f"cd calc && {each}") for each in before), fix)
    twin.script("implement", *(command(f"cd calc && {each}") for each in after))
    run_id = api.start(auto_approve_plan=False)
    work(run_id)
    api.decide("approve")

    run = work(run_id)

    assert [each["kind"] for each in api.get("/approvals")["items"]] == ["plan"], api.pending()
    assert outcome(run) == ("succeeded", None), run["message"]
    assert remote.file(run["branch"], project.broken).count(b"a + b") == 1
    assert (project.download in [each.path for each in mirror.seen]) == has_toolchain
