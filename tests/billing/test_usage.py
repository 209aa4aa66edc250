import csv
import io
from datetime import timedelta
from decimal import Decimal

import pytest
from django.utils import timezone

from billing import export, grants, ledger
from controlplane.teams.actions import add_member
from tests.support.api import content_of
from tests.support.money import MODEL, demand, new_token, spend

pytestmark = pytest.mark.team

OPUS = "claude-opus-5-5"


def costs(usage, by):
    return [(row["name"], row["cost_usd"]) for row in usage[f"by_{by}"]]


def exported(client, query=""):
    return list(csv.DictReader(io.StringIO(content_of(client.get(f"/usage.csv{query}")).decode("utf-8-sig"))))


def test_spend_is_broken_down_and_each_breakdown_adds_up(api, owner, join):
    member = join("member")
    spend(new_token(owner, repositories=["api", "web", "docs"]), 1000)
    spend(new_token(member, stage="implement", repositories=["api"]), 1000, OPUS)
    spend(new_token(member, stage="answer"), 100)

    usage = api.get("/usage")

    assert (usage["today_usd"], usage["month_usd"], usage["cost_usd"], usage["calls"]) == ("0.031",) * 3 + (3,)
    assert costs(usage, "person") == [(member.user.email, "0.021"), (owner.user.email, "0.01")]
    assert costs(usage, "model") == [(OPUS, "0.02"), (MODEL, "0.011")]
    assert costs(usage, "stage") == [("implement", "0.02"), ("plan", "0.01"), ("answer", "0.001")]
    assert costs(usage, "repository") == [
        *(("api", "0.023333333"), ("web", "0.003333334"), ("docs", "0.003333333"), ("", "0.001"))
    ]


def test_the_cache_saves_what_it_read_less_what_writing_cost_extra(api, owner, browse):
    token = new_token(owner)
    spend(token, 1, cache_write=10_000)
    assert (api.get("/usage")["cache_hit_rate"], api.get("/usage")["cache_saved_usd"]) == (0, "-0.005")
    assert "writes cost $0.005 more" in browse(owner).get("/usage").text

    spend(token, 1, cache_read=30_000)
    ledger.settle_at_hold(ledger.reserve(grants.find(token), demand(1, prompt_tokens=99_000)).hold)

    usage = api.get("/usage")
    assert (usage["cache_hit_rate"], usage["cache_saved_usd"], usage["estimated_calls"]) == (0.75, "0.052", 1)


def test_a_period_holds_its_own_days_only(api, owner, clock, browse):
    token, first = new_token(owner), owner.team.today()
    for tokens in (1000, 2000, 4000):
        spend(token, tokens)
        clock(timezone.now() + timedelta(days=2))
    query = f"?since={first + timedelta(days=1)}&until={first + timedelta(days=3)}"

    usage = api.get(f"/usage{query}")

    assert [day["cost_usd"] for day in usage["by_day"]] == ["0.00", "0.02", "0.00"]
    assert (usage["cost_usd"], usage["today_usd"], api.get(f"/ledger{query}")["count"]) == ("0.02", "0.00", 1)
    assert [row["cost_usd"] for row in exported(browse(owner), query)] == ["0.02"]
    assert browse(owner).get(f"/usage{query}").text.count('class="bar') == 1


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("since=2026-02-02&until=2026-02-01", "after its end"),
        ("since=2020-01-01&until=2026-01-01", "at most 366 days"),
        ("until=0001-01-01", "in the years"),
        ("since=9999-12-31&until=9999-12-31", "in the years"),
        ("since=1/2/2026", "date"),
    ],
)
def test_a_bad_period_names_its_cause(api, owner, browse, query, cause):
    assert cause in api.get(f"/usage?{query}", expect=422)["detail"]
    assert cause in browse(owner).get(f"/usage?{query}").text.partition('role="alert"')[2][:200]


def test_open_holds_are_listed(api, owner, browse):
    ledger.reserve(grants.find(new_token(owner)), demand(3000))

    (hold,) = api.get("/holds")["items"]

    assert (hold["run_id"], hold["stage"], hold["model"], hold["held_usd"]) == (7, "plan", MODEL, "0.03")
    assert "for 1 call in flight" in browse(owner).get("/usage").text


def test_the_export_has_every_call_once_and_each_row_explains_its_cost(api, owner, browse, monkeypatch):
    monkeypatch.setattr(export, "BATCH", 2)
    token = new_token(owner)
    for number in range(1, 6):
        spend(token, number, input=7 * number, cache_read=11, cache_write_1h=3)

    rows = exported(browse(owner))

    assert [row["output_tokens"] for row in rows] == list("12345")
    assert sum(Decimal(row["cost_usd"]) for row in rows) == Decimal(api.get("/usage")["cost_usd"])
    for row in rows:
        kinds = [name.removesuffix("_tokens") for name in row if name.endswith("_tokens")]
        items = [int(row[f"{kind}_tokens"]) * Decimal(row[f"{kind}_usd_per_mtok"]) for kind in kinds]
        assert sum(items) / 10**6 == Decimal(row["cost_usd"])


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        ("=SUM(A1)", "'=SUM(A1)"),
        (" @cmd", "' @cmd"),
        ("-2+3", "'-2+3"),
        ("a;=1+1", "a;'=1+1"),
        ('a,"b"\n+1', 'a,"b"\n\'+1'),
        ("my-répo", "my-répo"),
    ],
)
def test_no_exported_text_is_a_formula(owner, browse, name, cell):
    spend(new_token(add_member(owner.team, "+1@example.com", None), repositories=[name]), 1)

    (row,) = exported(browse(owner))

    assert (row["repositories"], row["person"]) == (cell, "'+1@example.com")
