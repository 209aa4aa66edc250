"""Registries that want a token. The proxy adds it on the host, and only to requests that read from them."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from urllib.parse import unquote, urlsplit

from agents.sandbox.hosts import address_of

# Servers differ in what they take for a step up: `..`, `..;`, a backslash, or any of these encoded again.
_LEAVES_ITS_FOLDER = re.compile(r"/\.+ *(?:[/;?#]|$)|[\\%\x00-\x1f\x7f\ufffd]")


@dataclass(frozen=True)
class PrivateRegistry:
    kind: str  # pip, npm or other
    url: str
    # The whole value of the Authorization header.
    authorization: str = field(repr=False)
    may_be_private: bool


def authorization_for(registries: Iterable[PrivateRegistry], method: str, url: str) -> str:
    """Of the registry that is nearest above this URL. Empty for anything but a read from one."""
    wanted = urlsplit(url)
    if method not in ("GET", "HEAD") or _LEAVES_ITS_FOLDER.search(unquote(wanted.path)):
        return ""
    above = [
        registry
        for registry in registries
        if (urlsplit(registry.url).scheme, address_of(registry.url)) == (wanted.scheme, address_of(url))
        and f"{unquote(wanted.path)}/".startswith(_folder(registry))
    ]
    return max(above, key=lambda registry: len(_folder(registry))).authorization if above else ""


def pointing_at(registries: Sequence[PrivateRegistry]) -> dict[str, str]:
    """They replace the host's index. Beside it, a public package of the same name could win."""
    pip, npm = ([without_credentials(each.url) for each in registries if each.kind == kind] for kind in ("pip", "npm"))
    return (pip_environment(pip) if pip else {}) | (npm_environment(npm[0]) if npm else {})


def pip_environment(indexes: Sequence[str], trusted_hosts: Sequence[str] = ()) -> dict[str, str]:
    # pip skips an http:// index unless it is told to trust it.
    plain = [url.netloc for url in map(urlsplit, indexes) if url.scheme == "http"]
    return {
        **dict.fromkeys(("PIP_INDEX_URL", "UV_DEFAULT_INDEX"), indexes[0]),
        **dict.fromkeys(("PIP_EXTRA_INDEX_URL", "UV_INDEX"), " ".join(indexes[1:])),
        "PIP_TRUSTED_HOST": " ".join([*trusted_hosts, *plain]),
    }


def npm_environment(registry: str) -> dict[str, str]:
    # Corepack, which fetches pnpm and Yarn, does not read npm's settings.
    return {"npm_config_registry": registry, "COREPACK_NPM_REGISTRY": registry.rstrip("/")}


def without_credentials(url: str) -> str:
    parts = urlsplit(url)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()


def _folder(registry: PrivateRegistry) -> str:
    path = unquote(urlsplit(registry.url).path).rstrip("/")
    # A Python index keeps its files beside /simple.
    return (re.sub(r"/\+?simple$", "", path) if registry.kind == "pip" else path) + "/"
