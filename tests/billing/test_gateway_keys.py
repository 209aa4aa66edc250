"""A change of key reaches the gateway with the next call."""

import json
import threading
from datetime import timedelta

import pytest
from django.utils import timezone

from billing.models import Grant, Hold
from controlplane.teams.models import Notice
from tests.support.money import new_token, over
from tests.support.vault import HELLO, call_as
from tests.support.waiting import eventually
from tests.twins.anthropic import KEY, error

pytestmark = pytest.mark.team

NEW_KEY = "sk-ant-made-up-again-9876543210wxyz"


@pytest.fixture
def key(gateway, api, twin):
    twin.other_keys.append(NEW_KEY)
    return f"/credentials/{api.get('/credentials')['items'][0]['id']}"


def test_rotating_and_revoking_hold_from_the_next_call(api, owner, key, twin):
    call_as(owner)
    api.post(f"{key}/rotate", secret=NEW_KEY)
    call_as(owner)
    api("DELETE", key)

    assert call_as(owner).headers["x-shiftboss-refusal"] == "credential"
    assert [request.headers["x-api-key"] for request in twin.requests] == [KEY, NEW_KEY]


@pytest.mark.parametrize("path", ["/v1/messages", "/v1/messages/count_tokens"])
def test_a_call_that_is_slow_to_arrive_does_not_outlast_its_key(api, owner, key, twin, settings, path):
    def body():
        # More than the socket holds, so the gateway has begun to read it, and has its key, when this goes on.
        yield b" " * 8_000_000
        api("DELETE", key)
        yield json.dumps(HELLO).encode()

    with over(settings.GATEWAY_SOCKET, new_token(owner)) as client:
        assert "has no Anthropic key" in client.post(path, content=body()).text
    assert (twin.requests, Hold.objects.count(), Grant.objects.get().turns) == ([], 0, 0)


def test_a_late_refusal_of_the_old_secret_is_not_held_against_the_new(api, owner, key, twin, in_background):
    gate = threading.Event()
    twin.default = lambda request: gate.wait(60) and error(401, "Revoked")
    call = in_background(call_as, owner)
    eventually(lambda: twin.requests)

    api.post(f"{key}/rotate", secret=NEW_KEY)
    gate.set()

    assert call.result().status_code == 401
    assert (api.get("/credentials")["items"][0]["problem"], Notice.objects.count()) == ("", 0)


def test_last_used_is_written_at_most_once_a_minute(api, owner, key, clock):
    def last_used():
        return api.get("/credentials")["items"][0]["last_used_at"]

    api.post(f"{key}/test")
    assert last_used() is None
    call_as(owner)
    first = last_used()
    call_as(owner)
    assert last_used() == first

    clock(timezone.now() + timedelta(seconds=61))
    call_as(owner)

    assert last_used() > first
