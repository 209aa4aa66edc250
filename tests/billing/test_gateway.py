import json
import os
import random
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import anthropic
import httpx2
import pytest
from django.db import connection

from billing import grants
from billing.gateway import exchange
from billing.models import Account, Grant, Hold, LedgerEntry
from tests.support import money
from tests.support.money import MODEL, nano, new_token, over, provider_bill
from tests.support.server import SHIFTBOSS
from tests.support.waiting import eventually, free_port
from tests.twins.anthropic import KEY, Raw, Reply, error

pytestmark = pytest.mark.team

HELLO = {"model": MODEL, "max_tokens": 2000, "messages": [{"role": "user", "content": "Hello"}]}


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
    assert "invalid x-api-key [redacted]" in ask(client).json()["error"]["message"]
    twin.key = KEY
    twin.script("plan", error(400, f"no {KEY}"))
    assert ask(client).json()["error"]["message"] == "no [redacted]"


def test_a_client_that_hangs_up_is_still_charged_what_the_call_cost(client, twin):
    gate = threading.Event()
    twin.script("plan", Reply("Hi", gate=gate))
    with client.stream("POST", "/v1/messages", json=HELLO | {"stream": True}) as response:
        next(response.iter_lines())
    gate.set()

    entry = eventually(LedgerEntry.objects.first)
    assert (entry.cost_nano, entry.estimated) == (provider_bill(twin), False)


def test_a_client_that_stops_reading_does_not_keep_its_hold(client, twin, monkeypatch):
    monkeypatch.setattr(exchange, "STALLED_CLIENT_SECONDS", 0.5)
    twin.script("plan", Reply("word " * 1_000_000))

    with client.stream("POST", "/v1/messages", json=HELLO | {"stream": True}):
        entry = eventually(LedgerEntry.objects.first, 20)

    assert (entry.cost_nano, entry.estimated) == (provider_bill(twin), False)


@pytest.mark.parametrize("answer", [Reply("Hi", cut=True), Raw(200, b"<html>"), Reply(usage={"input_tokens": -9})])
def test_a_reply_without_usable_figures_is_charged_at_its_hold(client, twin, answer):
    twin.script("plan", answer)

    ask(client, stream=True)

    entry = LedgerEntry.objects.get()
    assert entry.estimated
    assert entry.cost_nano == entry.held_nano > 2000 * money.OUTPUT
    assert (entry.tokens["output"], entry.rates["output"]) == (2000, "10")


@pytest.mark.parametrize(
    ("changes", "code"),
    [
        ({"model": "claude-unheard-of"}, "no_price"),
        ({"tools": [{"type": "web_search_20250305", "name": "web_search"}]}, "unbounded"),
        ({"speed": "fast"}, "unbounded"),
        (saying({"type": "document", "source": {}}), "unbounded"),
        (saying({"type": "tool_result", "content": [{"type": "image", "source": {"type": "url"}}]}), "unbounded"),
        ({"inference_geo": "us"}, "unbounded"),
        ({"context_management": {"edits": [{"type": "compact_20260112"}]}}, "unbounded"),
        ({"cache_control": {"type": "ephemeral", "ttl": "24h"}}, "unbounded"),
        ({"messages": [{"role": "user", "content": "Hi", "speed": "fast"}]}, "unbounded"),
        ({"max_tokens": None}, "bad_request"),
        ({"model": None}, "bad_request"),
        ({"model": "x" * 5000}, "no_price"),
        ({"model": "text-embedding-3-small"}, "no_price"),
        ({"max_tokens": -1}, "bad_request"),
        ({"max_tokens": "9"}, "bad_request"),
        ({"messages": 3}, "bad_request"),
    ],
)
def test_what_cannot_be_priced_never_reaches_the_provider(client, twin, changes, code):
    response = ask(client, **changes)

    assert (response.status_code, response.headers["x-shiftboss-refusal"]) == (400, code)
    assert not twin.requests


@pytest.mark.parametrize("body", [b"", b"[]", b'"text"', b'{"max_tokens": NaN}', b"\xff", b"[" * 5000])
def test_a_body_that_is_no_request_is_refused(client, body):
    assert client.post("/v1/messages", content=body).headers["x-shiftboss-refusal"] == "bad_request"


def test_a_repeated_key_cannot_show_the_provider_another_request(client, twin):
    client.post(
        "/v1/messages", content=b'{"model": "claude-opus-5-5", "max_tokens": 90000,' + json.dumps(HELLO)[1:].encode()
    )

    assert int(twin.requests[0].headers["Content-Length"]) == len(json.dumps(HELLO, separators=",:"))


@pytest.mark.parametrize(
    "route", ["POST /v1/messages/batches", "GET /v1/messages", "POST /v1/chat/completions", "GET /v1/responses/resp_1"]
)
def test_only_known_routes_are_forwarded(client, route):
    assert client.request(*route.split(), json=HELLO).headers["x-shiftboss-refusal"] == "unknown_route"


def test_counting_tokens_is_free_and_takes_no_turn(client, api):
    api.limit(daily_usd=0)
    sdk = anthropic.Anthropic(api_key=client.headers["x-api-key"], base_url="http://gateway", http_client=client)

    assert sdk.messages.count_tokens(model=MODEL, messages=HELLO["messages"]).input_tokens > 10
    assert (LedgerEntry.objects.count(), Hold.objects.count(), Grant.objects.get().turns) == (0, 0, 0)
    by_url = saying({"type": "image", "source": {"type": "url", "url": "http://127.0.0.1/"}})
    assert client.post("/v1/messages/count_tokens", json=HELLO | by_url).headers["x-shiftboss-refusal"] == "unbounded"


def test_a_request_in_the_shape_that_claude_code_sends_is_forwarded(client, twin):
    reminder = {
        "role": "system",
        "content": [{"type": "text", "text": "Be brief."}],
        "output_config": {"effort": "low"},
    }
    body = {
        "model": "claude-sonnet-5-6",
        "messages": [*HELLO["messages"], reminder],
        "tools": [{"name": "Later", "input_schema": {"type": "object"}, "defer_loading": True}],
        "max_tokens": 128_000,
        "thinking": {"type": "adaptive", "display": "omitted"},
        "context_management": {"edits": [{"type": "clear_thinking_20251015", "keep": "all"}]},
        "stream": True,
    }

    client.post("/v1/messages?beta=true", json=body, headers={"anthropic-beta": "effort-2025-11-24"})

    assert (twin.requests[0].body, twin.requests[0].headers["anthropic-beta"]) == (body, "effort-2025-11-24")


def test_a_model_that_the_team_does_not_allow_is_refused(client, api, twin):
    api.limit(allowed_models=["claude-haiku-5-5"])

    assert ask(client).headers["x-shiftboss-refusal"] == "model_not_allowed"
    assert not twin.requests


def test_a_call_that_waits_for_a_hold_goes_on_after_it_unless_its_client_has_left(client, api, twin, in_background):
    api.limit(daily_usd="0.03")
    gate = threading.Event()
    twin.script("plan", Reply("First", gate=gate))
    first = in_background(ask, client, stream=True)
    eventually(lambda: twin.requests)
    with pytest.raises(httpx2.ReadTimeout):
        client.post("/v1/messages", json=HELLO | saying({"type": "text", "text": "Gone"}), timeout=1)
    patient = in_background(ask, client)
    assert len(twin.requests) == 1

    gate.set()

    assert (first.result().status_code, patient.result().status_code) == (200, 200)
    assert ask(client).status_code == 200
    assert "Gone" not in str(twin.requests)


def test_a_resumed_conversation_is_charged_only_for_its_new_calls(client, twin):
    """A stream's later figures are running totals, and so is whatever an agent says that it has spent."""
    start = {"type": "message_start", "message": {"usage": {"input_tokens": 100, "output_tokens": 1}}}
    totals = [{"type": "message_delta", "usage": {"input_tokens": 100, "output_tokens": n}} for n in (10, 25, 40)]
    stream = Raw(
        200, "".join(f"data: {json.dumps(each)}\r\n\r\n" for each in (start, *totals)).encode(), "text/event-stream"
    )
    twin.script("plan", stream, stream)

    ask(client, stream=True)
    ask(client, stream=True, metadata={"user_id": json.dumps({"total_cost_usd": 3.5})})

    assert [entry.cost_nano for entry in LedgerEntry.objects.all()] == [100 * money.INPUT + 40 * money.OUTPUT] * 2


def test_the_ledger_equals_the_providers_bill_for_every_call_that_was_not_cut(client, twin):
    dice, whole = random.Random(3), []
    for _ in range(40):
        fate = dice.choice(["whole", "whole", "streamed", "streamed", "cut", "refused"])
        usage = {f"{kind}_tokens": dice.randrange(60) for kind in ("input", "output", "cache_read_input")}
        twin.script("plan", error(529, "Busy") if fate == "refused" else Reply("Hi", usage=usage, cut=fate == "cut"))
        ask(client, stream=fate != "whole", model=dice.choice([MODEL, "claude-haiku-5-5", "claude-opus-5-5"]))
        whole += [fate != "cut"] * (fate != "refused")

    charged = zip(LedgerEntry.objects.order_by("id"), twin.billed, whole, strict=True)
    for entry, billed, was_whole in charged:
        assert entry.estimated != was_whole
        assert entry.cost_nano == money.list_cost(*billed) if was_whole else entry.cost_nano > money.list_cost(*billed)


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


@pytest.mark.parametrize(
    ("cap", "code"), [("daily", "daily_cap"), ("person_daily", "person_cap"), ("run", "run_budget")]
)
def test_fifty_calls_through_three_gateway_processes_stay_within_the_cap(api, owner, twin, settings, cap, code):
    api.add_key(twin)
    api.limit(**{f"{cap}_usd": "1"})
    account = Account.objects.create(team=owner.team) if cap == "run" else None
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
        clients = [over(sockets[number % 3], new_token(owner, account=account)) for number in range(50)]
        with ThreadPoolExecutor(50) as pool:
            answers = list(pool.map(lambda client: ask(client, max_tokens=7000, stream=True), clients))
    finally:
        for process in gateways:
            process.terminate()
            process.wait()

    refused = [json.loads(answer.text)["error"]["type"] for answer in answers if answer.status_code != 200]
    assert refused == [code] * 35
    assert 0.98 * 10**9 < provider_bill(twin) <= 10**9
    assert nano(api.get("/usage")["today_usd"]) == provider_bill(twin)
