"""Every kind of stored secret is put to use in a real server, and then looked for wherever it could have landed."""

import sqlite3
import subprocess
from base64 import b64encode
from contextlib import closing

import pytest

from tests.support.api import outcome
from tests.support.remotes import FIX, git
from tests.support.server import Server
from tests.support.waiting import eventually
from tests.twins.anthropic import KEY, command, error
from tests.twins.git_hosts import WRITE_TOKEN, HttpGitHost
from tests.twins.registry import TOKEN, RegistryTwin

PERSONAL_KEY = "sk-ant-made-up-personal-fedcba9876543210"
OPENAI_KEY = "sk-made-up-openai-fedcba9876543210"
# No secret. That it is found shows that each place was really searched.
MARKER = "marker-in-plain-sight"


def dump(server, data):
    if url := server.env.get("DATABASE_URL"):
        return subprocess.run(["pg_dump", url], capture_output=True, check=True).stdout
    with closing(sqlite3.connect(next(data.glob("*.sqlite3")))) as database:
        return "\n".join(database.iterdump()).encode()


def files_in(folder, but=()):
    return b"\n".join(path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.name not in but)


def spellings(secret):
    raw = secret.encode()
    # In base64 it looks different at each of three offsets, and its ends mix with what is around it.
    return [raw, raw.hex().encode(), raw.hex().upper().encode(), *(b64encode(raw[skip:])[:-4] for skip in range(3))]


@pytest.mark.team
def test_after_a_full_run_no_stored_secret_is_anywhere(tmp_path, twin, remote):
    data, twin.other_keys = tmp_path / "data", [PERSONAL_KEY]
    with RegistryTwin(tls=False) as registry, HttpGitHost(remote.path.parent) as host, Server(tmp_path) as server:
        api = server.api
        api.add_key(twin)
        api.post("/credentials", provider="anthropic", secret=PERSONAL_KEY, base_url=twin.url, personal=True)
        api.post("/credentials", provider="openai", secret=OPENAI_KEY, base_url=twin.url)
        api.post("/registries", kind="other", url=f"http://localhost:{registry.server_port}", secret=TOKEN)
        api.post("/repositories", url=f"{host.url}/calc.git", secret=WRITE_TOKEN, test_command="env; sh test.sh")
        echo = f"import urllib.request as r; print(r.urlopen('http://localhost:{registry.server_port}/echo').read())"
        looks = f'{{ echo {MARKER}; python3 -c "{echo}"; env; cat calc/.git/config /proc/*/environ; }} | tee ~/seen'
        twin.script("plan", error(529, f"Overloaded for {PERSONAL_KEY}"))
        twin.script("implement", FIX, command(looks), command("git -C calc push origin HEAD:side"))
        twin.script("review", error(400, f"{MARKER}: bad request from {PERSONAL_KEY}"))

        run_id = api.start(f"Fix add, {MARKER}")
        eventually(api.pending)
        api.decide("approve")
        assert MARKER in server.reaches(run_id)["message"]
        api.post(f"/runs/{run_id}/retry")
        assert outcome(server.reaches(run_id)) == ("succeeded", None)

        routes = (f"/runs/{run_id}/events", f"/runs/{run_id}/artifacts", "/approvals", "/audit", "/credentials")
        places = {
            "workspace and HOME": files_in(data / "runs"),
            "data folder": files_in(data, but=["master.key"]),
            "API": str([api.get(route) for route in routes]).encode(),
            "database": dump(server, data),
            "prompts": str([request.body for request in twin.requests]).encode(),
            "remote": git(remote.path, "cat-file", "--batch-all-objects", "--batch"),
        }
    assert [name for name, content in places.items() if MARKER.encode() not in content] == []
    assert (twin.requests[0].headers["x-api-key"], WRITE_TOKEN in host.tokens) == (PERSONAL_KEY, True)
    assert TOKEN in registry.seen[0].headers["authorization"]

    places["log"] = server.log.read_bytes()
    secrets = (
        KEY,
        PERSONAL_KEY,
        OPENAI_KEY,
        WRITE_TOKEN,
        TOKEN,
        server.token,
        (data / "master.key").read_text().strip(),
    )
    found = [
        (name, each) for name in places for each in secrets if any(form in places[name] for form in spellings(each))
    ]
    assert found == []
