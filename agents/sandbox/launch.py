"""What a sandbox is made of, and the command that starts it."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from agents.sandbox import bubblewrap, inside
from agents.sandbox.egress import AllowList
from agents.sandbox.toolchains import Toolchains

_PROXY_PORT = 3128
_CA_BUNDLE = Path("/etc/ssl/certs/ca-certificates.crt")
_CA_VARIABLES = ("NODE_EXTRA_CA_CERTS", "PIP_CERT", "REQUESTS_CA_BUNDLE", "SSL_CERT_FILE")
_PROXY_VARIABLES = ("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy")
_JAVA_PROXY = " ".join(
    f"-D{scheme}.proxyHost=127.0.0.1 -D{scheme}.proxyPort={_PROXY_PORT}" for scheme in ("http", "https")
)
_PLAIN_ENV = {
    "CI": "true",
    "GIT_EDITOR": "true",
    "GIT_TERMINAL_PROMPT": "0",
    "LANG": "C.UTF-8",
    "NO_COLOR": "1",
    "PAGER": "cat",
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    # An edit that keeps a file's size, within the second of the last import, would leave stale bytecode.
    "PYTHONDONTWRITEBYTECODE": "1",
    "TERM": "dumb",
    "USER": "agent",
}


@dataclass(frozen=True)
class SandboxSpec:
    # Holds `workspace` and `home`, which outlive every sandbox, and the host's own notes about them.
    folder: Path
    egress_socket: Path
    toolchains: Toolchains
    allow_list: AllowList
    # The folders of the workspace whose content is published.
    repositories: tuple[str, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    # Covered with an empty folder, in case a mount holds them.
    hidden: tuple[Path, ...] = ()
    isolated: bool = True

    @property
    def workspace(self) -> Path:
        return self.folder / "workspace"

    @property
    def home(self) -> Path:
        return self.folder / "home"

    @property
    def workspace_inside(self) -> str:
        return "/workspace" if self.isolated else str(self.workspace)

    @property
    def home_inside(self) -> str:
        return "/home/agent" if self.isolated else str(self.home)


def command(spec: SandboxSpec, *, read_only: bool) -> list[str]:
    python = [str(Path(getattr(sys, "_base_executable", sys.executable)).resolve()), "-I", "-S"]
    if not spec.isolated:
        return [*python, inside.__file__]
    mounts = [Path("/usr"), *spec.toolchains.mounts]
    exposed = [path for path in spec.hidden if any(path.is_relative_to(mount) for mount in mounts)]
    etc = spec.folder / "etc"
    etc.mkdir(exist_ok=True)
    return [
        *bubblewrap.isolation(spec.toolchains.mounts),
        *bubblewrap.etc(etc),
        *(part for path in (*spec.toolchains.scratch, *exposed) for part in ("--tmpfs", str(path))),
        *("--ro-bind", inside.__file__, "/run/shiftboss/inside.py"),
        *("--ro-bind", str(spec.egress_socket), "/run/shiftboss/egress"),
        *("--bind", str(spec.home), spec.home_inside),
        *("--ro-bind" if read_only else "--bind", str(spec.workspace), spec.workspace_inside),
        *("--remount-ro", "/", "--chdir", spec.workspace_inside),
        *(*python, "/run/shiftboss/inside.py", str(_PROXY_PORT), "/run/shiftboss/egress"),
    ]


def environment(spec: SandboxSpec) -> dict[str, str]:
    """The whole environment: nothing of the host's is inherited."""
    path = ":".join([f"{spec.home_inside}/.local/bin", *spec.toolchains.path])
    env = {**_PLAIN_ENV, **spec.toolchains.env, **spec.env, "HOME": spec.home_inside, "PATH": path}
    if _CA_BUNDLE.exists():
        env |= dict.fromkeys(_CA_VARIABLES, str(_CA_BUNDLE))
    if spec.isolated:
        env |= dict.fromkeys(_PROXY_VARIABLES, f"http://127.0.0.1:{_PROXY_PORT}")
        env |= dict.fromkeys(("NO_PROXY", "no_proxy"), "localhost,127.0.0.1,::1")
        # Java ignores the usual variables. Maven 3.9 and later also needs telling to read these.
        env["MAVEN_OPTS"] = f"{_JAVA_PROXY} -Daether.connector.http.useSystemProperties=true"
        env["GRADLE_OPTS"] = _JAVA_PROXY
    return env
