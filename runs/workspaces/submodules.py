"""Fetches submodules one at a time, since their URLs come from the repository and each must be checked."""

import os
from collections import deque
from contextlib import suppress
from pathlib import Path

from agents.text import printable
from controlplane.errors import Invalid
from runs.models import Repository
from runs.repositories.addresses import Transport, read_address, transport_of
from runs.workspaces.git import GitFailed, git
from runs.workspaces.remote_access import remote_access

MAX_SUBMODULES = 200
_MAX_PROBLEMS = 5


def fetch_submodules(repository: Repository, secret: str, checkout: Path) -> list[str]:
    """For a checkout that no agent has had. Returns a sentence for each one that was left out."""
    problems, count = [], 0
    # A nested one knows its own origin, from which relative URLs start.
    folders = deque([(checkout, ["-c", f"remote.origin.url={repository.url}"])])
    while folders:
        folder, origin = folders.popleft()
        try:
            git(folder, *origin, "submodule", "init")
            urls = _take_urls(folder)
        except GitFailed as error:
            problems.append(f"{error}.")
            continue
        for section, url in urls.items():
            if (count := count + 1) > MAX_SUBMODULES:
                return [*problems[:_MAX_PROBLEMS], f"Only the first {MAX_SUBMODULES} are fetched."]
            try:
                _fetch(repository, secret, folder, section, url)
            except GitFailed as error:
                problems.append(f"{printable(section.removeprefix('submodule.'))[:100]}: {error}.")
        folders.extend((each, []) for each in _checked_out(folder) if (each / ".gitmodules").is_file())
    return problems[:_MAX_PROBLEMS]


def _take_urls(folder: Path) -> dict[str, str]:
    """Takes them out of the configuration, so that git fetches only what is put back."""
    entries = (each.partition("\n") for each in os.fsdecode(git(folder, "config", "--local", "-z", "-l")).split("\0"))
    urls = {
        key.removesuffix(".url"): url
        for key, _, url in entries
        if key.startswith("submodule.") and key.endswith(".url")
    }
    for section in urls:
        git(folder, "config", "--remove-section", section)
    return urls


def _fetch(repository: Repository, secret: str, folder: Path, section: str, url: str) -> None:
    url = _named_path(repository, url) if url.startswith(("/", "file://")) else url
    with remote_access(repository, secret, url) as env:
        # By its path, a local clone would share its object files with the original, and an agent could write to them.
        git(folder, "config", f"{section}.url", Path(url).as_uri() if transport_of(url) == Transport.LOCAL else url)
        try:
            git(folder, "-c", "core.hooksPath=/dev/null", "submodule", "update", "--depth=1", env=env)
        except GitFailed:
            git(folder, "config", "--remove-section", section)
            raise


def _named_path(repository: Repository, url: str) -> str:
    """The refusal is the same whether or not there is such a path."""
    with suppress(Invalid):
        path = read_address(url).url
        if Repository.objects.of(repository.team).filter(url=path, typed_by_operator=True).exists():
            return path
    raise GitFailed("it is a path on the server, which is read only if the operator has added it as a repository")


def _checked_out(folder: Path) -> list[Path]:
    entries = os.fsdecode(git(folder, "ls-files", "-z", "--stage")).split("\0")
    paths = (folder / entry.partition("\t")[2] for entry in entries if entry.startswith("160000 "))
    return [path for path in paths if not path.is_symlink() and (path / ".git").is_file()]
