"""Asks the host's package managers which registries they use. Those are what a sandbox may reach."""

import json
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
from typing import Any
from urllib.parse import urlsplit
from xml.etree import ElementTree

from agents.sandbox import mirror_settings
from agents.sandbox.hosts import address_of
from agents.sandbox.private_registries import PrivateRegistry, npm_environment, pip_environment, without_credentials
from agents.sandbox.upstream import basic_authorization

_ASK_PIP = """
import json
from pip._internal.commands import create_command
from pip._internal.models.index import PyPI
options, _ = create_command("install").parse_args([])
print(json.dumps({
    "indexes": " ".join([options.index_url, *options.extra_index_urls]),
    "files": "https://" + PyPI.file_storage_domain if options.index_url == PyPI.simple_url else "",
    "trusted": options.trusted_hosts,
    "cert": options.cert,
}))
"""
_NPM_SETTINGS = "/run/shiftboss/npmrc"
_asking = threading.Lock()


@dataclass
class Registries:
    addresses: list[str] = field(default_factory=list)
    # Those whose URL holds credentials.
    private: list[PrivateRegistry] = field(default_factory=list)
    # These point the package managers inside the sandbox at the same registries. Files are by their path in there.
    env: dict[str, str] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)
    certificate_files: list[str] = field(default_factory=list)

    def add(self, text: str, kind: str = "other") -> list[str]:
        """Returns the URLs in the text, without their credentials."""
        urls = []
        for url in re.findall(r"https?://[^\s,|\"'<]+", text):
            with suppress(ValueError):
                address_of(url)
                urls.append(without_credentials(url))
                if authorization := basic_authorization(urlsplit(url)):
                    self.private.append(PrivateRegistry(kind, urls[-1], authorization, may_be_private=True))
        self.addresses += urls
        return urls


def host_registries() -> Registries:
    with _asking:
        return _ask_package_managers()


@cache
def _ask_package_managers() -> Registries:
    found = Registries()
    with tempfile.TemporaryDirectory() as folder:
        _ask_pip(found, folder)
        _ask_npm(found, folder)
        found.add(_output(folder, "yarn", "config", "get", "registry"))
        _ask_go(found, folder)
        _ask_cargo(found, folder)
        _ask_maven(found)
    return found


def _ask_pip(found: Registries, folder: str) -> None:
    # An environment that uv or pipx made has no pip of its own.
    pythons = (sys.executable, "python3", getattr(sys, "_base_executable", sys.executable))
    pip = next(filter(None, (_answer(folder, python, "-c", _ASK_PIP) for python in pythons)), {})
    if indexes := found.add(pip.get("indexes", ""), "pip"):
        found.env |= pip_environment(indexes, pip["trusted"])
    found.add(pip.get("files", ""))
    if pip.get("cert"):
        found.certificate_files.append(pip["cert"])


def _ask_npm(found: Registries, folder: str) -> None:
    npm = _answer(folder, "npm", "config", "list", "--json")
    for url in found.add(npm.get("registry", ""), "npm"):
        found.env |= npm_environment(url)
    scopes = (name for name in npm if re.fullmatch(r"@[\w.-]+:registry", name))
    if lines := [f"{scope}={url}\n" for scope in scopes for url in found.add(npm[scope], "npm")]:
        found.env["npm_config_globalconfig"] = _NPM_SETTINGS
        found.files[_NPM_SETTINGS] = "".join(lines)
    if npm.get("cafile"):
        found.certificate_files.append(npm["cafile"])
    if (settings := Path(npm.get("globalconfig", ""))).is_file():
        found.files[str(settings.resolve())] = ""  # It is often under /usr, and may hold a token.


def _ask_go(found: Registries, folder: str) -> None:
    go = _answer(folder, "go", "env", "-json")
    found.env |= {name: go[name] for name in ("GONOPROXY", "GONOSUMDB") if name in go}
    # Behind a proxy, `direct` is left out: a mistyped import would ask a person about its host.
    entries = re.split("[,|]", go.get("GOPROXY", ""))
    urls = (each if "://" in each else f"https://{each}" for each in entries if re.search("[.:]", each))
    found.env["GOPROXY"] = entries[0] if entries[0] in ("direct", "off") else ",".join(found.add(" ".join(urls)))
    # `off`, or `name[+key] [url]`.
    database, _, url = go.get("GOSUMDB", "").partition(" ")
    found.env["GOSUMDB"] = " ".join([database, *found.add(url)])
    if not url and "." in database:
        found.add(f"https://{database.partition('+')[0]}")


def _ask_cargo(found: Registries, folder: str) -> None:
    index = mirror_settings.cargo_mirror()
    if urls := found.add(index):
        protocol = "sparse+" if index.startswith("sparse+") else ""
        found.files[mirror_settings.CARGO_CONFIG] = mirror_settings.cargo_config(protocol + urls[0])
    else:
        found.addresses += _cargo_hosts(Path(folder))


def _ask_maven(found: Registries) -> None:
    for url in _maven_urls():
        found.add(url)
    mirrors = []
    for mirror in mirror_settings.maven_mirrors():
        # A blocked one only stands in the way of others, and is never reached.
        urls = (Registries() if mirror.get("blocked") == "true" else found).add(mirror.get("url", ""))
        mirrors += [mirror | {"url": url} for url in urls]
    for path in mirror_settings.maven_global_settings():
        found.files[str(path)] = mirror_settings.maven_settings(mirrors)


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


def _answer(folder: str, *command: str) -> dict[str, Any]:
    with suppress(ValueError):
        return dict(json.loads(_output(folder, *command)))
    return {}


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
