"""The bubblewrap command line, and why it may not work on this machine."""

import subprocess
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from shutil import which

from agents.sandbox.toolchains import SYSTEM_FOLDERS

_GENERATED_ETC = {
    "passwd": "agent:x:1000:1000:Agent:/home/agent:/bin/bash\n",
    "group": "agent:x:1000:\n",
    "hosts": "127.0.0.1 localhost sandbox\n::1 localhost\n",
    "nsswitch.conf": "passwd: files\ngroup: files\nhosts: files\n",
}
# What toolchains need from the host's /etc. None of it holds credentials.
_SHARED_ETC = (
    *("alternatives", "fonts", "ld.so.cache", "localtime", "mime.types", "os-release", "protocols", "services"),
    *("ssl/certs", "ssl/openssl.cnf", "pki/ca-trust", "pki/tls/certs"),
    *("java-*", "maven/m2.conf", "maven/logging", "python3*"),
)
_WITHOUT_SANDBOX = "To try Shiftboss with no isolation at all, start it with --unsafe-no-sandbox."


def isolation(read_only: Iterable[Path]) -> list[str]:
    """An unprivileged user with no network, who sees the system and these paths, and cannot write them."""
    flags = "--unshare-all --unshare-user --die-with-parent --new-session --cap-drop ALL --uid 1000 --gid 1000"
    command = [which("bwrap") or "bwrap", *flags.split(), "--hostname", "sandbox"]
    if _can_disable_userns(command[0]):
        command.append("--disable-userns")
    command += ["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"]
    for folder in map(Path, SYSTEM_FOLDERS):
        if folder.is_symlink():
            command += ["--symlink", str(folder.readlink()), str(folder)]
        else:
            command += ["--ro-bind-try", str(folder), str(folder)]
    for path in read_only:
        command += ["--ro-bind-try", str(path), str(path)]
    return command


def etc(scratch: Path) -> Iterator[str]:
    for name, content in _GENERATED_ETC.items():
        (scratch / name).write_text(content)
        yield from ("--ro-bind", str(scratch / name), f"/etc/{name}")
    for pattern in _SHARED_ETC:
        for path in Path("/etc").glob(pattern):
            yield from ("--ro-bind-try", str(path), str(path))


def diagnose() -> str | None:
    """Starts a real sandbox. If that fails, says how to fix it."""
    if sys.platform != "linux":
        return f"The sandbox needs Linux. {_WITHOUT_SANDBOX}"
    if not which("bwrap"):
        return f"bubblewrap is not installed. Run: sudo apt-get install bubblewrap. {_WITHOUT_SANDBOX}"
    tried = subprocess.run([*isolation([]), "/bin/true"], env={}, capture_output=True, text=True, timeout=30)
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


@cache
def _can_disable_userns(program: str) -> bool:
    """The option came with bubblewrap 0.8; Ubuntu 22.04 has 0.6."""
    return "--disable-userns" in subprocess.run([program, "--help"], capture_output=True, text=True).stdout
