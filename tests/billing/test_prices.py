from typing import get_args

import anthropic
import genai_prices
import pytest

from billing import grants, ledger
from billing.models import LedgerEntry
from billing.prices import NoPrice, Usage, list_price, shipped_prices
from controlplane.teams.models import AuditEntry, Team
from tests.support.money import CENT, MODEL, demand, new_token, spend


@pytest.mark.parametrize(
    "model",
    [
        "claude-sonnet-5-5",
        "claude-haiku-5-5",
        "claude-sonnet-4-5",
        "claude-opus-4-6",
        "gpt-5.5",
        "gpt-5.5-pro",
        "gpt-6.3-astra",
    ],
)
@pytest.mark.parametrize("fresh", [1000, 99_000, 199_500, 199_501, 400_000])
def test_a_call_costs_what_genai_prices_says(model, fresh):
    usage = Usage(input=fresh, output=700, cache_read=300, cache_write=200)
    theirs = genai_prices.Usage(
        input_tokens=usage.prompt_tokens, output_tokens=700, cache_read_tokens=300, cache_write_tokens=200
    )
    expected = genai_prices.calc_price(theirs, model).total_price

    assert list_price(model).rates(usage.prompt_tokens).cost_nano(usage) == expected * 10**9


def test_every_model_that_the_sdk_names_has_a_price():
    named = [name for option in get_args(anthropic.types.Model) for name in get_args(option)]

    assert len([list_price(name) for name in named]) > 15


def test_the_shipped_table_holds_only_what_genai_prices_lacks():
    assert {list_price(f"{model.upper()}-20261201").source for model in shipped_prices()} == {"shipped", "inferred"}


def test_an_unknown_model_names_where_to_add_its_price():
    with pytest.raises(NoPrice, match="Prices page"):
        list_price("claude-unheard-of")


def test_a_team_prices_a_model_for_itself_alone(api, api_of, join):
    added = api.post("/prices", model=" Qwen/Qwen3-Coder ", input="$0,30", output=2)

    assert added | {"id": 0} == {
        "id": 0,
        "model": "Qwen/Qwen3-Coder",
        "source": "team",
        "long_context": None,
        "input": "0.3",
        "output": "2",
        "cache_read": "0.03",
        "cache_write": "0.375",
        "cache_write_1h": "0.6",
    }
    assert added in api.get("/prices")["items"]
    assert api.post("/runs", task="x", mode="chat", model="qwen/qwen3-coder")["model"] == "Qwen/Qwen3-Coder"
    others = api_of(join("owner", Team.objects.create(name="Others")))
    assert "no known price" in others.post("/runs", task="x", mode="chat", model=added["model"], expect=422)["detail"]


def test_each_row_keeps_the_rates_that_its_call_was_held_under(api, owner):
    token = new_token(owner)
    in_flight = ledger.reserve(grants.find(token), demand(1000))
    api.post("/prices", model=MODEL.upper(), input=1, output=40)
    own = api.post("/prices", model=MODEL, input=1, output=30)
    ledger.settle(in_flight, Usage(output=1000))
    spend(token, 1000)
    api("DELETE", f"/prices/{own['id']}")
    spend(token, 1000)

    rows = [(row["rates"]["output"], row["cost_usd"]) for row in api.get("/ledger")["items"]]
    assert rows == [("10", "0.01"), ("30", "0.03"), ("10", "0.01")]
    assert AuditEntry.objects.filter(action__startswith="price.").count() == 3


@pytest.mark.parametrize(("long_rate", "held_cents"), [(20, 4), (5, 2)])
def test_a_hold_covers_whichever_tier_the_prompt_turns_out_to_be_in(api, owner, long_rate, held_cents):
    long_context = {"above_tokens": 500, "input": long_rate, "output": long_rate, "cache_write": long_rate}
    api.post("/prices", model="m", input=10, output=10, cache_write=10, long_context=long_context)

    spend(new_token(owner), 1000, "m", input=1000)

    entry = LedgerEntry.objects.get()
    assert (entry.held_nano, entry.cost_nano) == (held_cents * CENT, long_rate * CENT // 5)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"input": "-1"}, "input rate cannot be negative"),
        ({"output": " "}, "output rate is missing"),
        ({"cache_read": "1,250"}, "cache read rate is ambiguous"),
        ({"output": 20_000}, "at most $10,000"),
        ({"input": "0.000002"}, "per million tokens"),
        ({"model": MODEL, "output": "0.01"}, "per million tokens"),
        ({"model": "two words"}, "one word"),
        ({"long_context": {"above_tokens": 0, "input": 1, "output": 1}}, "length of prompt"),
    ],
)
def test_a_bad_price_is_refused_with_its_cause(api, changes, cause):
    assert cause in api.post("/prices", expect=422, **{"model": "m", "input": 1, "output": 2} | changes)["detail"]


@pytest.mark.parametrize(
    ("priced", "called"),
    [
        ("claude-sonnet-4-5", "claude-sonnet-4-5-20250929"),
        ("gpt-5.5", "gpt-5.5-2026-04-23"),
        ("claude-opus-5-6", "claude-opus-5-6-20261201"),
    ],
)
def test_a_teams_price_covers_the_models_dated_names(api, owner, priced, called):
    api.post("/prices", model=priced, input=1, output=100)

    spend(new_token(owner), 1000, called)

    assert (LedgerEntry.objects.get().model, LedgerEntry.objects.get().cost_nano) == (called, 10 * CENT)


@pytest.mark.team
@pytest.mark.parametrize("stray", ["\0", "\ud800", "\u0130" * 150])
def test_a_known_name_with_stray_characters_has_no_price(api, stray):
    model = f"claude-sonnet-4-5{stray}"

    api("PATCH", "/budget", {"allowed_models": [model]}, expect=422)
    api("PATCH", "/budget", {"models": {"fast": model}}, expect=422)
    api.post("/runs", task="x", mode="chat", model=model, expect=422)
    api.post("/prices", model=model, input=1, output=1, expect=422)
