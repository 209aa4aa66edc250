"""The main job on a real open-source project, with its dependencies installed through the egress proxy."""

import os
import subprocess
import sys
import tarfile

import pytest

from tests.support.api import outcome
from tests.support.remotes import git
from tests.twins.anthropic import call, command

PROJECT = "cachetools==5.5.2"
MODULE = "src/cachetools/__init__.py"
RIGHT, WRONG = "while self.__currsize + size > maxsize:", "while self.__currsize + size >= maxsize + 2:"


@pytest.fixture
def remote(make_remote, tmp_path):
    download = [sys.executable, "-m", "pip", "download", "-q", "--no-deps", "--no-binary=cachetools", PROJECT]
    subprocess.run(download, cwd=tmp_path, check=True)
    with tarfile.open(next(tmp_path.glob("cachetools-*.tar.gz"))) as archive:
        members = (each for each in archive if each.isfile() and ".egg-info" not in each.name)
        files = {each.name.partition("/")[2]: archive.extractfile(each).read() for each in members}
    assert files[MODULE].count(RIGHT.encode()) == 1
    return make_remote("cachetools", files | {MODULE: files[MODULE].replace(RIGHT.encode(), WRONG.encode())})


def passes_its_suite(remote, branch, folder):
    git(remote.path, "clone", "-q", "--branch", branch, ".", folder)
    env = {"PATH": os.environ["PATH"], "PYTHONPATH": "src"}
    return subprocess.run([sys.executable, "-m", "unittest", "-f"], cwd=folder, env=env).returncode == 0


def test_a_broken_function_is_fixed_and_the_pushed_branch_passes_the_projects_suite(server, twin, remote, tmp_path):
    repository = server.api.post("/repositories", url=str(remote.path), test_command="")["id"]
    twin.script("plan", command("cd cachetools && pytest -qx tests/test_lru.py"), "Evict until the new item fits.")
    twin.script("implement", call("edit_file", path=f"cachetools/{MODULE}", old=WRONG, new=RIGHT))

    run = server.reaches(server.api.start("Caches grow past their maxsize", repositories=[repository]))

    assert outcome(run) == ("succeeded", None), run["message"]
    assert "1 failed" in twin.seen("plan")[1].last_said
    assert remote.changed(run["branch"]) == [MODULE]
    assert "$ python3 -m pytest" in remote.message(run["branch"])
    assert not passes_its_suite(remote, "main", tmp_path / "before")
    assert passes_its_suite(remote, run["branch"], tmp_path / "after")
