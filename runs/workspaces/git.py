"""git on the host. It only ever runs in a mirror, or in a checkout that no agent has had yet."""

import os
import shlex
import signal
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from django.conf import settings

from agents.text import printable
from controlplane.errors import Refused
from runs.repositories.addresses import Transport, transport_of

# The operator's own git configuration, SSH keys and agent are left out: any team could reach through them.
_INHERITED = (
    "PATH",
    "GIT_SSL_CAINFO",
    "SSL_CERT_FILE",
    "http_proxy",
    "https_proxy",
    "HTTPS_PROXY",
    "no_proxy",
    "NO_PROXY",
)
_ENV = {"GIT_CONFIG_GLOBAL": "/dev/null", "GIT_CONFIG_NOSYSTEM": "1", "GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C"}
_CREDENTIAL_HELPER = """!f() { printf 'username=%s\\npassword=%s\\n' "$REMOTE_USER" "$REMOTE_TOKEN"; }; f"""


class GitFailed(Refused):
    pass


def git(
    folder: Path,
    *arguments: str,
    env: Mapping[str, str] | None = None,
    stdin: bytes = b"",
    timeout_seconds: float = 900,
    limit_bytes: int = -1,
) -> bytes:
    environment = {name: os.environ[name] for name in _INHERITED if name in os.environ} | _ENV | dict(env or {})
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(
            ["git", "-c", "core.quotePath=false", *arguments],
            cwd=folder,
            env=environment,
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
        try:
            _, errors = process.communicate(stdin, timeout_seconds)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            process.communicate()
            raise GitFailed(f"no answer within {timeout_seconds:g} s") from None
        if process.returncode:
            raise GitFailed(_complaint(errors, environment.get("REMOTE_TOKEN", "")))
        output.seek(0)
        return output.read(limit_bytes)


@contextmanager
def remote_access(url: str, secret: str) -> Iterator[dict[str, str]]:
    """The environment in which git reaches this remote. The secret is never on a command line."""
    transport = transport_of(url)
    ssh = ["ssh", "-F", "/dev/null"]
    for option in (
        *("BatchMode=yes", "ConnectTimeout=15", "IdentitiesOnly=yes", "IdentityAgent=none", "LogLevel=ERROR"),
        *("StrictHostKeyChecking=accept-new", f'UserKnownHostsFile="{settings.DATA_DIR / "known_hosts"}"'),
    ):
        ssh += ["-o", option]
    env = {"GIT_ALLOW_PROTOCOL": "git:http:https:ssh" + (":file" if transport == Transport.LOCAL else "")}
    if secret and transport == Transport.HTTP:
        user, _, token = secret.rpartition(":")
        origin = urlsplit(url)
        # Scoped to this host, so that neither a redirect nor a submodule takes the token elsewhere.
        env |= {
            "GIT_CONFIG_COUNT": "1",
            "GIT_CONFIG_KEY_0": f"credential.{origin.scheme}://{origin.netloc}.helper",
            "GIT_CONFIG_VALUE_0": _CREDENTIAL_HELPER,
            "REMOTE_USER": user or "x-access-token",
            "REMOTE_TOKEN": token,
        }
    if not (secret and transport == Transport.SSH):
        yield env | {"GIT_SSH_COMMAND": shlex.join([*ssh, "-o", "IdentityFile=none"])}
        return
    # ssh reads a key only from a file. In memory where there is such a place, so that a crash leaves none on disk.
    in_memory = Path("/dev/shm")
    with tempfile.NamedTemporaryFile("w", dir=in_memory if in_memory.is_dir() else settings.SOCKET_DIR) as key:
        key.write(secret + "\n")
        key.flush()
        yield env | {"GIT_SSH_COMMAND": shlex.join([*ssh, "-i", key.name])}


def _complaint(errors: bytes, token: str) -> str:
    text = printable(errors.decode(errors="replace"))
    if token:
        text = text.replace(token, "[redacted]")
    lines = (line.strip().removeprefix("fatal: ") for line in text.splitlines() if not line.startswith("hint:"))
    return " ".join(filter(None, lines))[:600].rstrip(".")
