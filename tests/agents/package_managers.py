import os
from pathlib import Path

import pytest

from agents.sandbox.registries import _ask_package_managers


@pytest.fixture
def host_home(tmp_path, monkeypatch):
    """A home in which to configure the host's package managers. They are asked anew."""
    monkeypatch.setenv("RUSTUP_HOME", os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup")))
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    for name in ("CARGO_HOME", "PIP_CERT", "PIP_INDEX_URL", "npm_config_registry"):
        monkeypatch.delenv(name, raising=False)

    def write(path, text):
        (tmp_path / "home" / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "home" / path).write_text(text)

    _ask_package_managers.cache_clear()
    yield write
    _ask_package_managers.cache_clear()
