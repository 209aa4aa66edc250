import pytest


@pytest.fixture(autouse=True)
def no_upstream_proxy(monkeypatch):
    """A developer's own proxy knows nothing of the stubbed resolver's names."""
    for name in ("http_proxy", "https_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
