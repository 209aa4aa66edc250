"""The bubblewrap command line, and why it may not work on this machine."""

import subprocess
import sys
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path
from shutil import which

from agents.sandbox.limits import MB
from agents.sandbox.toolchains import SYSTEM_FOLDERS

_GENERATED_ETC = {
    "/etc/passwd": "agent:x:1000:1000:Agent:/home/agent:/bin/bash\n",
    "/etc/group": "agent:x:1000:\n",
    "/etc/hosts": "127.0.0.1 localhost sandbox\n::1 localhost\n",
    "/etc/nsswitch.conf": "passwd: files\ngroup: files\nhosts: files\n",
}
# What toolchains need from the host's /etc. None of it holds credentials.
_SHARED_ETC = (
    *("alternatives", "fonts", "ld.so.cache", "localtime", "mime.types", "os-release", "protocols", "services"),
    *("ssl/certs", "ssl/openssl.cnf", "pki/ca-trust", "pki/tls/certs"),
    *("java-*", "maven/m2.conf", "maven/logging", "python3*"),
)
_WITHOUT_SANDBOX = "To try Shiftboss with no isolation at all, start it with --unsafe-no-sandbox."


def isolation() -> list[str]:
    """An unprivileged user with no network, who sees the system and cannot write it."""
    flags = "--unshare-all --unshare-user --die-with-parent --new-session --cap-drop ALL --uid 1000 --gid 1000"
    command = [which("bwrap") or "bwrap", *flags.split(), "--hostname", "sandbox"]
    if supports("--disable-userns"):
        command.append("--disable-userns")
    command += ["--proc", "/proc", "--dev", "/dev"]
    for folder in map(Path, SYSTEM_FOLDERS):
        if folder.is_symlink():
            command += ["--symlink", str(folder.readlink()), str(folder)]
        else:
            command += ["--ro-bind-try", str(folder), str(folder)]
    return command


def in_memory(folder: str, size_mb: int) -> list[str]:
    return [*(("--size", str(size_mb * MB)) if supports("--size") else ()), "--tmpfs", folder]


def read_only(paths: Iterable[Path]) -> Iterator[str]:
    for path in paths:
        yield from ("--ro-bind-try", str(path), str(path))


def etc(scratch: Path, files: Mapping[str, bytes]) -> Iterator[str]:
    """With these files too, by their paths inside."""
    yield from read_only(path for pattern in _SHARED_ETC for path in Path("/etc").glob(pattern))
    generated = {path: text.encode() for path, text in _GENERATED_ETC.items()}
    for number, (path, content) in enumerate({**generated, **files}.items()):
        (scratch / str(number)).write_bytes(content)
        yield from ("--ro-bind", str(scratch / str(number)), path)


def diagnose() -> str | None:
    """Starts a real sandbox. If that fails, says how to fix it."""
    if sys.platform != "linux":
        return f"The sandbox needs Linux. {_WITHOUT_SANDBOX}"
    if not which("bwrap"):
        return f"bubblewrap is not installed. Run: sudo apt-get install bubblewrap. {_WITHOUT_SANDBOX}"
    tried = subprocess.run([*isolation(), "/bin/true"], env={}, capture_output=True, text=True, timeout=30)
    if tried.returncode == 0:
        return None
    return f"bubblewrap cannot start a sandbox ({tried.stderr.strip()}). {likely_fix()} {_WITHOUT_SANDBOX}"


def likely_fix(sysctls: Path = Path("/proc/sys")) -> str:
    def is_set(name: str, value: str) -> bool:
        path = sysctls / name.replace(".", "/")
        return path.exists() and path.read_text().strip() == value

    if is_set("user.max_user_namespaces", "0"):
        return "User namespaces are off. Run: sudo sysctl -w user.max_user_namespaces=15000."
    if is_set("kernel.unprivileged_userns_clone", "0"):
        return "User namespaces are off. Run: sudo sysctl -w kernel.unprivileged_userns_clone=1."
    if is_set("kernel.apparmor_restrict_unprivileged_userns", "1"):
        profile = f"abi <abi/4.0>, profile bwrap {which('bwrap')} flags=(unconfined) {{ userns, }}"
        return (
            f"AppArmor keeps user namespaces from bubblewrap. Run: echo '{profile}' "
            "| sudo tee /etc/apparmor.d/bwrap && sudo apparmor_parser -r /etc/apparmor.d/bwrap."
        )
    return "Inside a container, user namespaces are usually blocked: run Shiftboss on the host or in a VM."


def supports(option: str) -> bool:
    """Ubuntu 22.04 has bubblewrap 0.6, with neither --size nor --disable-userns."""
    return option in _options(which("bwrap") or "bwrap")


@cache
def _options(program: str) -> list[str]:
    return subprocess.run([program, "--help"], capture_output=True, text=True).stdout.split()
