import pytest

from runs.workspaces.sandboxes import new_sandbox


@pytest.fixture
def open_sandbox(data_dir, request):
    def start():
        sandbox = new_sandbox(data_dir / "runs" / "1", "test", ["app"])
        (sandbox.spec.workspace / "app").mkdir(parents=True, exist_ok=True)
        request.addfinalizer(sandbox.close)
        return sandbox

    return start


@pytest.fixture
def sandbox(open_sandbox):
    return open_sandbox()
