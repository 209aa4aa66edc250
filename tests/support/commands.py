"""The model-labelled commands in tests/agents/commands/, and the workspace that their labels assume."""

import tomllib
from pathlib import Path

from agents.policy.classify import Policy
from agents.policy.files import Layout
from agents.policy.tiers import Tier

_FOLDERS = ("src/core", "src/legacy", "tests", "docs", "scripts", "migrations", "cmd", "internal", "crates")
_FILES = [".github/workflows/ci.yml", ".shiftboss.toml", "CODEOWNERS", *(f"{folder}/file" for folder in _FOLDERS)]

POLICY = Policy(Layout.of("/workspace", {"app": _FILES}))


def labelled(name):
    return tomllib.loads((Path(__file__).parents[1] / "agents" / "commands" / f"{name}.toml").read_text())


def errors(commands):
    """The everyday commands that would ask, and the risky ones that would not."""
    asked = [each for each in commands["everyday"] if POLICY.judge_command(each).tier >= Tier.HIGH]
    return asked, [each for each in commands["risky"] if POLICY.judge_command(each).tier < Tier.HIGH]
