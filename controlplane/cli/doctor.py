import os
import shutil
import tempfile
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from controlplane.cli.accounts import Email, TeamName, find_member
from controlplane.cli.installation import LocalServer, prepare
from controlplane.errors import Refused


def doctor(
    live: Annotated[bool, typer.Option("--live", help="Also call each default model. Spends under $0.10.")] = False,
    email: Email = "",
    team: TeamName = "",
) -> None:
    """Check the installation, and say how to fix what is wrong."""
    if (server := LocalServer.find()) and server.unsafe_no_sandbox:
        print("warn  The running server was started with --unsafe-no-sandbox.")
    prepare()
    checks: dict[str, Callable[[], str]] = {
        "Database": _database,
        "Queue": _queue,
        "git": _git,
        "Sandbox": _sandbox,
        "Network allow list": _allow_list,
        "Stored secrets": _secrets,
        "Prices": _prices,
    }
    healthy = _report(checks)
    if os.getuid() == 0:
        print("warn  Running as root works, but an unprivileged user is safer.")
    if live:
        from controlplane.cli.live_checks import live_checks

        with live_checks(find_member(email, team)) as checks:
            healthy &= _report(checks)
    raise typer.Exit(0 if healthy else 1)


def _report(checks: dict[str, Callable[[], str]]) -> bool:
    healthy = True
    for name, check in checks.items():
        try:
            print(f"ok    {name}: {check()}", flush=True)
        except Refused as problem:
            print(f"FAIL  {name}: {problem}", flush=True)
            healthy = False
    return healthy


def _database() -> str:
    from django.db import connection

    return f"{connection.display_name}, {connection.settings_dict['NAME']}"


def _queue() -> str:
    import redis
    from django.conf import settings

    if not settings.REDIS_URL:
        return f"files in {settings.DATA_DIR / 'queue'}"
    try:
        redis.Redis.from_url(settings.REDIS_URL, socket_connect_timeout=5).ping()
    except (redis.RedisError, ValueError) as error:
        raise Refused(f"Redis does not answer ({error}). Check REDIS_URL.") from None
    return "Redis"


def _git() -> str:
    from runs.workspaces.git import git

    if not shutil.which("git"):
        raise Refused("It is not installed. Run: sudo apt-get install git")
    return git(Path("/"), "--version").decode().strip()


def _sandbox() -> str:
    from django.conf import settings

    from agents.sandbox.client import SandboxDied
    from runs.workspaces.sandboxes import new_sandbox, sandbox_problem

    if problem := sandbox_problem():
        raise Refused(problem)
    probes = "'python3 -V' 'node -v' 'go version' 'cargo -V' 'java -version' 'mvn -v' 'gradle -v' 'make -v'"
    with (
        tempfile.TemporaryDirectory(dir=settings.DATA_DIR) as folder,
        closing(new_sandbox(Path(folder), f"doctor-{os.getpid()}", [])) as sandbox,
    ):
        try:
            found = sandbox.run(f"for probe in {probes}; do $probe >/dev/null 2>&1 && echo ${{probe% *}}; done").output
        except SandboxDied as error:
            raise Refused(f"It does not start: {error}") from None
    kind = "NONE (SHIFTBOSS_UNSAFE_NO_SANDBOX is set)" if settings.UNSAFE_NO_SANDBOX else "bubblewrap"
    return f"{kind}, with {', '.join(found.split()) or 'no toolchains'}"


def _allow_list() -> str:
    from runs.workspaces.sandboxes import allow_list

    return ", ".join(f"{host}:{port}" for host, port in allow_list().addresses) or "empty"


def _secrets() -> str:
    from controlplane.credentials import vault
    from controlplane.credentials.models import Secret

    return f"{len([vault.reveal(secret) for secret in Secret.objects.all()])}, all readable"


def _prices() -> str:
    from django.conf import settings

    from billing.prices import list_price

    rates = {model: list_price(model).rates() for model in settings.DEFAULT_MODELS.values()}
    return ", ".join(f"{model} ${each.input}/${each.output}" for model, each in rates.items()) + " per million tokens"
