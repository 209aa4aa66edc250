import pytest

from tests.support.server import Server


@pytest.fixture
def server(tmp_path, twin, remote):
    """With a key, a repository, and leases short enough to wait for."""
    with Server(tmp_path, SHIFTBOSS_LEASE_SECONDS="4") as server:
        server.api.add_key(twin)
        server.api.add(remote)
        yield server
    assert "Traceback" not in server.log.read_text()
