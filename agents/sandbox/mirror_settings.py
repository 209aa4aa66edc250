"""Cargo and Maven take a mirror only from a file. The sandbox gets one that holds the host's mirrors and no more."""

import json
import os
import tomllib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from shutil import which
from typing import Any
from xml.etree import ElementTree

from agents.sandbox.inside import PROXY_PORT

# Cargo looks in every folder above a project, and lets the project's own file win.
CARGO_CONFIG = "/.cargo/config.toml"
_DEFAULT_SOURCE = "crates-io"
_MAX_REPLACEMENTS = 10
_MIRROR_FIELDS = ("id", "mirrorOf", "url", "blocked")


def cargo_mirror() -> str:
    """The index that replaces Cargo's default one on the host. Empty if there is none."""
    home = Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo")
    for path in (home / "config", home / "config.toml"):
        with suppress(OSError, ValueError, AttributeError):
            config: dict[str, Any] = tomllib.loads(path.read_text())
            sources, name = config.get("source", {}), _DEFAULT_SOURCE
            for _ in range(_MAX_REPLACEMENTS):
                name = sources.get(name, {}).get("replace-with", name)
            index = sources.get(name, {}).get("registry") or config.get("registries", {}).get(name, {}).get("index")
            return str(index or "") if name != _DEFAULT_SOURCE else ""
    return ""


def cargo_config(index: str) -> str:
    return f'[source.{_DEFAULT_SOURCE}]\nreplace-with = "host"\n[source.host]\nregistry = {json.dumps(index)}\n'


def maven_global_settings() -> list[Path]:
    """Where Maven looks for its installation's settings, which may hold passwords."""
    if not (program := which("mvn")):
        return []
    real, as_mounted = (path.parent.parent / "conf/settings.xml" for path in (Path(program).resolve(), Path(program)))
    return [path for path in {real.resolve(), as_mounted} if path.is_file() and not path.is_symlink()]


def maven_mirrors() -> Iterator[dict[str, str]]:
    for path in (Path.home() / ".m2/settings.xml", *maven_global_settings()[:1]):
        with suppress(OSError, ElementTree.ParseError):
            for mirror in ElementTree.parse(path).iterfind("{*}mirrors/{*}mirror"):
                yield {name: text for name in _MIRROR_FIELDS if (text := mirror.findtext(f"{{*}}{name}", "").strip())}


def maven_settings(mirrors: Iterable[dict[str, str]]) -> str:
    proxies = [
        {"id": scheme, "protocol": scheme, "host": "127.0.0.1", "port": str(PROXY_PORT)} for scheme in ("http", "https")
    ]
    settings = ElementTree.Element("settings")
    for plural, singular, entries in (("mirrors", "mirror", mirrors), ("proxies", "proxy", proxies)):
        group = ElementTree.SubElement(settings, plural)
        for entry in entries:
            element = ElementTree.SubElement(group, singular)
            for name, text in entry.items():
                ElementTree.SubElement(element, name).text = text
    return ElementTree.tostring(settings, encoding="unicode")
