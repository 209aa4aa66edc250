import json
import os
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import anthropic
import httpx2
import pytest
from django.db import connection

from billing import grants
from billing.models import Hold, LedgerEntry
from billing.usage import spend_today
from tests.support import money
from tests.support.money import MODEL, new_token, provider_bill
from tests.support.server import SHIFTBOSS
from tests.support.waiting import eventually, free_port
from tests.twins.anthropic import KEY, Raw, Reply, error

pytestmark = pytest.mark.team

HELLO = {"model": MODEL, "max_tokens": 2000, "messages": [{"role": "user", "content": "Hello"}]}


def over(socket_path, token):
    transport = httpx2.HTTPTransport(uds=str(socket_path))
    return httpx2.Client(transport=transport, base_url="http://gateway", headers={"x-api-key": token}, timeout=60)


@pytest.fixture
def client(gateway, owner, settings):
    with over(settings.GATEWAY_SOCKET, new_token(owner)) as client:
        yield client


def ask(client, **changes):
    return client.post("/v1/messages", json=HELLO | changes)


def saying(*blocks):
    return {"messages": [{"role": "user", "content": list(blocks)}]}


@pytest.mark.parametrize("streamed", [True, False])
def test_the_sdk_is_charged_the_providers_own_figures(client, twin, streamed):
    usage = {"input_tokens": 10, "output_tokens": 7, "cache_read_input_tokens": 20, "cache_creation_input_tokens": 12}
    twin.script("plan", Reply("Hi", usage=usage | {"cache_creation": {"ephemeral_1h_input_tokens": 4}}))
    sdk = anthropic.Anthropic(api_key=client.headers["x-api-key"], base_url="http://gateway", http_client=client)

    if streamed:
        with sdk.messages.stream(**HELLO) as stream:
            message = stream.get_final_message()
    else:
        message = sdk.messages.create(**HELLO)

    assert message.content[0].text == "Hi"
    entry = LedgerEntry.objects.get()
    cached = 20 * money.CACHE_READ + 8 * money.CACHE_WRITE + 4 * money.CACHE_WRITE_1H
    assert (entry.cost_nano, entry.estimated) == (10 * money.INPUT + 7 * money.OUTPUT + cached, False)
    assert not Hold.objects.exists()


def test_the_provider_gets_the_request_with_the_key_in_place_of_the_token(client, twin):
    ask(client)

    (request,) = twin.requests
    assert request.body == HELLO
    assert (request.headers["x-api-key"], request.headers["x-shiftboss-run"], request.stage) == (KEY, "7", "plan")
    assert client.headers["x-api-key"] not in str(request.headers)


@pytest.mark.parametrize(
    "answer",
    [
        error(400, "no"),
        error(529, "Overloaded"),
        Raw(200, b'event: error\ndata: {"type": "error"}\n\n', "text/event-stream"),
    ],
)
def test_a_call_that_the_provider_refuses_costs_nothing(client, twin, answer):
    twin.script("plan", answer)

    assert ask(client).status_code == answer.status
    assert not LedgerEntry.objects.exists()
    assert not Hold.objects.exists()


def test_a_stream_that_fails_before_any_output_costs_only_its_input(client, twin):
    start = json.dumps({"type": "message_start", "message": {"usage": {"input_tokens": 1500, "output_tokens": 0}}})
    body = f"event: message_start\ndata: {start}\n\nevent: error\ndata: {{}}\n\n"
    twin.script("plan", Raw(200, body.encode(), "text/event-stream"))

    ask(client, stream=True)

    assert LedgerEntry.objects.get().cost_nano == 1500 * money.INPUT


def test_an_unreachable_provider_costs_nothing_and_is_named(client, api):
    url = f"http://127.0.0.1:{free_port()}"
    api.post("/credentials", provider="anthropic", secret=KEY, base_url=f"{url}/v1/")

    assert f"No answer from {url}:" in ask(client).json()["error"]["message"]
    assert not LedgerEntry.objects.exists()
    assert not Hold.objects.exists()


def test_a_key_that_the_provider_echoes_is_redacted(client, twin):
    twin.script("plan", Raw(200, f"event: error\ndata: {KEY}\n\n".encode(), "text/event-stream"))
    in_stream = ask(client, stream=True).text
    twin.key = "another"

    assert "[redacted]" in in_stream
    assert ask(client).json()["error"]["message"] == "invalid x-api-key [redacted]"


def test_a_client_that_hangs_up_is_still_charged_what_the_call_cost(client, twin):
    gate = threading.Event()
    twin.script("plan", Reply("Hi", gate=gate))
    with client.stream("POST", "/v1/messages", json=HELLO | {"stream": True}) as response:
        next(response.iter_lines())
    gate.set()

    entry = eventually(LedgerEntry.objects.first)
    assert (entry.cost_nano, entry.estimated) == (provider_bill(twin), False)


@pytest.mark.parametrize("answer", [Reply("Hi", cut=True), Raw(200, b"<html>"), Reply(usage={"input_tokens": -9})])
def test_a_reply_without_usable_figures_is_charged_at_its_hold(client, twin, answer):
    twin.script("plan", answer)

    ask(client, stream=True)

    entry = LedgerEntry.objects.get()
    assert entry.estimated
    assert entry.cost_nano == entry.held_nano > 2000 * money.OUTPUT


@pytest.mark.parametrize(
    ("changes", "code"),
    [
        ({"model": "claude-unheard-of"}, "no_price"),
        ({"tools": [{"type": "web_search_20250305", "name": "web_search"}]}, "unbounded"),
        ({"speed": "fast"}, "unbounded"),
        (saying({"type": "document", "source": {}}), "unbounded"),
        (saying({"type": "tool_result", "content": [{"type": "image", "source": {"type": "url"}}]}), "unbounded"),
        ({"max_tokens": -1}, "bad_request"),
        ({"max_tokens": "9"}, "bad_request"),
        ({"messages": 3}, "bad_request"),
    ],
)
def test_what_cannot_be_priced_never_reaches_the_provider(client, twin, changes, code):
    response = ask(client, **changes)

    assert (response.status_code, response.headers["x-shiftboss-refusal"]) == (400, code)
    assert not twin.requests


def test_only_the_messages_route_is_forwarded(client):
    assert client.post("/v1/messages/batches", json=HELLO).headers["x-shiftboss-refusal"] == "unknown_route"


def test_a_revoked_token_is_refused(client, twin):
    grants.revoke(7)

    assert ask(client).status_code == 401
    assert not twin.requests


@pytest.mark.parametrize(("ttl", "rate"), [("5m", money.CACHE_WRITE), ("1h", money.CACHE_WRITE_1H)])
def test_the_hold_covers_a_prompt_of_one_token_per_byte_written_to_the_cache(client, ttl, rate):
    ask(client, **saying({"type": "text", "text": "x" * 9000, "cache_control": {"type": "ephemeral", "ttl": ttl}}))

    assert 9000 * rate < LedgerEntry.objects.get().held_nano - 2000 * money.OUTPUT < 9400 * rate


@pytest.mark.parametrize(("counts_tokens", "status"), [(True, 200), (False, 402)])
def test_near_a_cap_the_providers_count_replaces_the_byte_bound(client, api, twin, counts_tokens, status):
    api.limit(run_usd="0.10")
    twin.counts_tokens = counts_tokens

    assert ask(client, **saying({"type": "text", "text": "word " * 20_000})).status_code == status


def test_fifty_calls_through_three_gateway_processes_stay_within_the_cap(api, owner, twin, settings):
    api.add_key(twin)
    api.limit(daily_usd="1")
    twin.default = lambda request: Reply("Hi", usage={"output_tokens": 10**6})
    name = connection.settings_dict["NAME"]
    database = os.environ.get("DATABASE_URL", "").rpartition("/")[0]
    env = os.environ | {"SHIFTBOSS_MASTER_KEY": settings.MASTER_KEY}
    env["DATABASE_URL"] = f"sqlite:///{name}" if connection.vendor == "sqlite" else f"{database}/{name}"
    folders = [settings.SOCKET_DIR / f"g{number}" for number in range(3)]
    gateways = [subprocess.Popen([SHIFTBOSS, "gateway"], env=env | {"SHIFTBOSS_DATA_DIR": str(f)}) for f in folders]
    try:
        sockets = [folder / "sockets" / "gateway" for folder in folders]
        eventually(lambda: all(path.exists() for path in sockets))
        clients = [over(sockets[number % 3], new_token(owner)) for number in range(50)]
        with ThreadPoolExecutor(50) as pool:
            answers = list(pool.map(lambda client: ask(client, max_tokens=7000, stream=True), clients))
    finally:
        for process in gateways:
            process.terminate()
            process.wait()

    refused = [json.loads(answer.text)["error"]["type"] for answer in answers if answer.status_code != 200]
    assert refused == ["daily_cap"] * 35
    assert 0.98 * 10**9 < provider_bill(twin) <= 10**9
    assert spend_today(owner.team).spent_nano == provider_bill(twin)
