"""Asks the host's package managers which registries they use. Those are what a sandbox may reach."""

import os
import re
import subprocess
import sys
import tempfile
import threading
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from shutil import which
from urllib.parse import urlsplit
from xml.etree import ElementTree

_ASK_PIP = """
from pip._internal.commands import create_command
from pip._internal.models.index import PyPI
options, _ = create_command("install").parse_args([])
print(options.index_url, *options.extra_index_urls)
if options.index_url == PyPI.simple_url:
    print("https://" + PyPI.file_storage_domain)
"""
_asking = threading.Lock()


@dataclass
class Registries:
    addresses: list[str] = field(default_factory=list)
    # Points the package managers inside the sandbox at the same registries.
    env: dict[str, str] = field(default_factory=dict)

    def add(self, text: str, *variables: str) -> None:
        urls = [_without_credentials(url) for url in re.findall(r"https?://[^\s,|\"'<]+", text)]
        self.addresses += urls
        if urls:
            self.env |= dict.fromkeys(variables, urls[0])


def host_registries() -> Registries:
    with _asking:
        return _ask_package_managers()


@cache
def _ask_package_managers() -> Registries:
    found = Registries()
    with tempfile.TemporaryDirectory() as folder:
        first_line, _, rest = _output(folder, sys.executable, "-c", _ASK_PIP).partition("\n")
        index, _, extra_indexes = first_line.partition(" ")
        found.add(index, "PIP_INDEX_URL", "UV_DEFAULT_INDEX")
        found.add(extra_indexes, "PIP_EXTRA_INDEX_URL")
        found.add(rest)
        found.add(_output(folder, "npm", "config", "get", "registry"), "npm_config_registry")
        found.add(_output(folder, "yarn", "config", "get", "registry"))
        found.add(_output(folder, "go", "env", "GOPROXY"), "GOPROXY")
        found.addresses += [name for name in _output(folder, "go", "env", "GOSUMDB").split()[:1] if "." in name]
        found.addresses += _cargo_hosts(Path(folder))
        for url in _maven_urls():
            found.add(url)
    return found


def _cargo_hosts(folder: Path) -> list[str]:
    """Cargo has no query for its default registry, but names it when it cannot find a crate offline."""
    (folder / "Cargo.toml").write_text(
        '[package]\nname = "probe"\n[lib]\npath = "lib.rs"\n[dependencies]\nshiftboss-probe = "0"\n'
    )
    complaint = _output(str(folder), "cargo", "generate-lockfile", "--offline", with_errors=True)
    named = re.search(r"location searched: (?:registry `)?(\w+)[.-](\w+)", complaint)
    # The index and the downloads are on subdomains. The domain itself, which takes uploads, stays closed.
    return [f"*.{named[1]}.{named[2]}"] if named else []


def _maven_urls() -> Iterator[str]:
    """Maven's default repository is set in the parent of all projects, inside one of its own jars."""
    if program := which("mvn"):
        for jar in (Path(program).resolve().parent.parent / "lib").glob("maven-model-builder*.jar"):
            with suppress(OSError, KeyError, zipfile.BadZipFile), zipfile.ZipFile(jar) as archive:
                parent = ElementTree.fromstring(archive.read("org/apache/maven/model/pom-4.0.0.xml"))
                yield from (url.text or "" for url in parent.iterfind(".//{*}repository/{*}url"))


def _output(folder: str, *command: str, with_errors: bool = False) -> str:
    try:
        done = subprocess.run(
            command,
            cwd=folder,
            env={**os.environ, "COREPACK_ENABLE_NETWORK": "0", "CARGO_TERM_COLOR": "never"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=20,
        )
    except (OSError, subprocess.TimeoutExpired):
        return ""
    if with_errors:
        return done.stderr
    return done.stdout if done.returncode == 0 else ""


def _without_credentials(url: str) -> str:
    parts = urlsplit(url)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
