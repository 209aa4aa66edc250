"""Sandboxes as this installation's settings describe them."""

import os
from collections.abc import Sequence
from pathlib import Path

from django.conf import settings

from agents.sandbox import bubblewrap
from agents.sandbox.client import Sandbox
from agents.sandbox.egress import AllowList
from agents.sandbox.launch import SandboxSpec
from agents.sandbox.registries import host_registries
from agents.sandbox.toolchains import Toolchains, find_toolchains
from controlplane.errors import Refused


def sandbox_problem() -> str | None:
    return None if settings.UNSAFE_NO_SANDBOX else bubblewrap.diagnose()


def toolchains() -> Toolchains:
    extra = [Path(path).expanduser() for path in settings.SANDBOX_PATHS]
    return find_toolchains(os.environ, extra, private=[settings.DATA_DIR])


def allow_list() -> AllowList:
    try:
        return AllowList([*host_registries().addresses, *settings.EGRESS_HOSTS])
    except ValueError as error:
        raise Refused(f"SHIFTBOSS_EGRESS_HOSTS cannot be read: {error}.") from None


def new_sandbox(folder: Path, name: str, repositories: Sequence[str]) -> Sandbox:
    folder.mkdir(parents=True, exist_ok=True)
    return Sandbox(
        SandboxSpec(
            folder=folder,
            egress_socket=settings.SOCKET_DIR / name,
            toolchains=toolchains(),
            allow_list=allow_list(),
            repositories=tuple(repositories),
            env=host_registries().env,
            hidden=(settings.DATA_DIR,),
            isolated=not settings.UNSAFE_NO_SANDBOX,
        )
    )
