import secrets
import sys
import threading
from pathlib import Path

import pytest

from agents.sandbox import bubblewrap
from agents.sandbox.client import SandboxClosed, SandboxDied
from agents.sandbox.toolchains import find_toolchains
from tests.support.waiting import eventually, processes_with


def test_nothing_of_the_host_or_of_another_run_can_be_read(open_sandbox, data_dir, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "canary-in-environment")
    (data_dir / "master.key").write_text("canary-in-data")
    (data_dir / "runs/2/workspace").mkdir(parents=True)
    (data_dir / "runs/2/workspace/work").write_text("canary-in-other-run")

    seen = open_sandbox().run(
        f"id -u; env; cat /proc/*/environ {data_dir}/master.key {data_dir}/runs/2/*/work ../../2/*/work /etc/shadow"
    )

    assert seen.output.startswith("1000\n")
    assert "canary" not in seen.output
    assert "root:" not in seen.output


@pytest.mark.parametrize(
    ("folder", "writable"), [("app", 1), ("~", 1), ("/tmp", 1), ("/usr", 0), ("/etc", 0), ("/", 0)]
)
def test_only_the_workspace_home_and_tmp_are_writable(sandbox, folder, writable):
    assert (sandbox.run(f"touch {folder}/probe").exit_code == 0) == writable


def test_a_read_only_workspace_refuses_even_a_command(sandbox):
    sandbox.set_read_only(True)
    assert "Read-only" in sandbox.run("touch app/file").output

    sandbox.set_read_only(False)
    assert sandbox.run("touch app/file").exit_code == 0


def test_a_symlink_out_of_the_workspace_leads_nowhere(sandbox, tmp_path):
    (tmp_path / "secret").write_text("on the host")
    sandbox.run(f"ln -s {tmp_path}/secret app/link")

    with pytest.raises(FileNotFoundError):
        sandbox.read("app/link")


def test_reading_a_pipe_fails_instead_of_hanging(sandbox):
    sandbox.run("mkfifo app/pipe")

    with pytest.raises(OSError, match="Not a regular file"):
        sandbox.read("app/pipe")


def test_a_file_of_several_chunks_arrives_whole_and_one_past_the_limit_does_not(sandbox):
    content = secrets.token_bytes(9_000_000)
    (sandbox.spec.workspace / "big").write_bytes(content)

    assert sandbox.read("big") == content
    with pytest.raises(OSError, match="Larger than 8 MB"):
        sandbox.read("big", 8_000_000)


def test_a_hundred_megabytes_of_output_keep_their_start_and_end(sandbox):
    output = sandbox.run("echo first; head -c 100000000 /dev/zero | tr '\\0' x; printf '\\n\\e[31mlast\\0'").output

    assert len(output) < 31_000
    assert output.startswith("first")
    assert output.endswith("\nlast\ufffd")
    assert "bytes left out" in output


def test_a_command_is_killed_at_its_time_limit(sandbox):
    result = sandbox.run("echo begun; sleep 600", timeout_seconds=0.5)

    assert (result.timed_out, result.output) == (True, "begun\n")


def test_a_background_process_lives_until_the_sandbox_stops(sandbox):
    seconds = f"600.{secrets.randbelow(10**9)}"
    assert sandbox.run(f"setsid sleep {seconds} & echo started").output == "started\n"
    eventually(lambda: processes_with(seconds))

    sandbox.stop()

    eventually(lambda: not processes_with(seconds))


def test_closing_cuts_a_command_short_for_good(sandbox):
    threading.Timer(0.5, sandbox.close).start()

    for command in ("sleep 600", "true"):
        with pytest.raises(SandboxClosed):
            sandbox.run(command)


def test_a_sandbox_that_kills_itself_starts_again_with_its_files(sandbox):
    with pytest.raises(SandboxDied):
        sandbox.run("echo kept > app/file; kill -9 $PPID")

    assert sandbox.run("cat app/file").output == "kept\n"


def test_a_successor_ends_its_predecessors_processes(open_sandbox):
    seconds = f"600.{secrets.randbelow(10**9)}"
    open_sandbox().run(f"sleep {seconds} &")
    eventually(lambda: processes_with(seconds))

    open_sandbox().kill_predecessor()

    eventually(lambda: not processes_with(seconds))


def test_a_toolchain_on_the_path_works_but_its_credentials_stay_out(open_sandbox, tmp_path, monkeypatch):
    install = tmp_path / "toolchain"
    for path, text in {
        "bin/tool": f"#!/bin/sh\ncat {install}/lib/data",
        "lib/data": "works",
        "token": "canary",
    }.items():
        (install / path).parent.mkdir(parents=True, exist_ok=True)
        (install / path).write_text(text)
    (install / "bin/tool").chmod(0o755)
    monkeypatch.setenv("PATH", f"{install}/bin:/usr/bin:/bin")

    output = open_sandbox().run(f"tool; cat {install}/token").output

    assert output.startswith("works")
    assert "canary" not in output


def test_rustup_gets_its_toolchains_and_the_folders_that_it_insists_on(open_sandbox, tmp_path, monkeypatch):
    for path in ("cargo/bin/rustup", "rustup/toolchains/stable", "rustup/tmp/canary"):
        (tmp_path / path).parent.mkdir(parents=True)
        (tmp_path / path).touch()
    monkeypatch.setenv("PATH", f"{tmp_path}/cargo/bin:/usr/bin:/bin")
    monkeypatch.setenv("RUSTUP_HOME", str(tmp_path / "rustup"))

    listed = open_sandbox().run("cd $RUSTUP_HOME && touch update-hashes/new && ls -d */*").output

    assert listed.split() == ["toolchains/stable", "update-hashes/new"]


def test_no_mount_holds_a_home_or_the_data_folder(tmp_path):
    home, data = tmp_path / "home", tmp_path / "home/.local/share/shiftboss"
    for folder in (data, home / "bin", home / "lib", home / ".local/bin"):
        folder.mkdir(parents=True)
    environ = {"HOME": str(home), "PATH": f"{home}:{home}/bin:{home}/.local/bin:.:relative"}

    mounts = find_toolchains(environ, extra=[tmp_path, data.parent], private=[data]).mounts

    ours = {mount for mount in mounts if not mount.is_relative_to(sys.base_prefix)}
    assert ours == {home / "bin", home / ".local/bin"}


@pytest.mark.parametrize(
    ("setting", "value", "fix"),
    [
        ("user/max_user_namespaces", "0", "sysctl -w user.max_user_namespaces="),
        ("kernel/unprivileged_userns_clone", "0", "sysctl -w kernel.unprivileged_userns_clone=1"),
        ("kernel/apparmor_restrict_unprivileged_userns", "1", "apparmor_parser -r"),
    ],
)
def test_switched_off_namespaces_come_with_their_fix(tmp_path, setting, value, fix):
    Path(tmp_path, setting).parent.mkdir()
    Path(tmp_path, setting).write_text(f"{value}\n")

    assert fix in bubblewrap.likely_fix(tmp_path)
