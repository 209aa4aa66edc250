from datetime import timedelta
from decimal import Decimal

import pytest
from django.db import connection
from django.utils import timezone

from runs import actions, leases
from runs.models import Run
from runs.sweep import sweep
from tests.support.api import outcome
from tests.support.remotes import FIX
from tests.twins.anthropic import Reply, command

pytestmark = pytest.mark.team

# Five cents of output, or as much of that as the gateway allows.
COSTLY = Reply(calls=[("run_command", {"command": "true"})], usage={"output_tokens": 5000})


@pytest.fixture(autouse=True)
def repository(api, remote):
    return api.add(remote)


def test_a_run_stops_at_its_cap_with_its_work_kept_and_goes_on_with_a_higher_one(api, work, twin, remote):
    api.limit(run_usd="0.10")
    twin.script("implement", FIX, *[COSTLY] * 4)

    run = work(api.start())

    assert outcome(run) == ("failed", "run_budget")
    assert Decimal("0.08") < Decimal(run["cost_usd"]) <= Decimal("0.10")
    assert "cap of $0.10" in run["message"]
    assert "$1 + $2" in api.artifact(run["id"], "diff/calc")

    assert "must be above $0." in api.post(f"/runs/{run['id']}/retry", budget_usd="0.05", expect=422)["detail"]
    api.post(f"/runs/{run['id']}/retry", budget_usd="1")
    retried = work(run["id"])

    assert (outcome(retried), retried["attempt"], len(twin.seen("plan"))) == (("succeeded", None), 2, 1)
    assert remote.changed(retried["branch"]) == ["calc.sh"]


def test_a_run_stops_at_its_turn_budget_and_a_retry_gets_a_fresh_one(api, work, twin):
    api.limit(stage_turns={"implement": 3})
    twin.script("implement", FIX, *[command("true")] * 3)

    run = work(api.start())

    assert (outcome(run), len(twin.seen("implement"))) == (("failed", "turn_budget"), 3)
    api.post(f"/runs/{run['id']}/retry")
    assert outcome(work(run["id"])) == ("succeeded", None)


def test_waiting_for_an_approval_does_not_refill_the_turn_budget(api, work, twin):
    api.limit(stage_turns={"implement": 2})
    twin.script("implement", FIX, command("rm -r calc/docs"))
    run_id = work(api.start())["id"]

    api.decide("approve")

    assert outcome(work(run_id)) == ("failed", "turn_budget")


@pytest.mark.parametrize("cap", ["daily", "monthly"])
def test_a_run_waits_at_a_team_cap_until_it_is_raised(api, work, twin, cap):
    api.limit(**{f"{cap}_usd": "0.10"})
    twin.script("implement", FIX, *[COSTLY] * 4)
    run_id = work(api.start())["id"]
    sweep()
    assert outcome(api.run(run_id)) == ("waiting", f"{cap}_cap")
    assert Decimal(api.get("/usage")["today_usd"]) <= Decimal("0.10")

    api.limit(**{f"{cap}_usd": "$5"})
    sweep()

    assert outcome(work(run_id)) == ("succeeded", None)


def test_a_run_at_the_daily_cap_goes_on_when_the_day_turns(api, work, twin, monkeypatch):
    api.limit(daily_usd="0.10")
    twin.script("implement", COSTLY, COSTLY)
    run_id = work(api.start())["id"]
    assert outcome(api.run(run_id)) == ("waiting", "daily_cap")

    tomorrow = timezone.now() + timedelta(days=1)
    monkeypatch.setattr(timezone, "now", lambda: tomorrow)
    sweep()

    assert work(run_id)["status"] == "succeeded"


def test_a_tool_call_cut_off_by_the_output_limit_is_never_run(api, work, twin):
    twin.script("implement", Reply(calls=FIX.calls, stop_reason="max_tokens"), Reply("I was", stop_reason="max_tokens"))

    assert outcome(work(api.start())) == ("succeeded", "no_changes")
    assert ["cut off" in request.last_said for request in twin.seen("implement")] == [False, True, True]


def test_a_cap_reached_after_publishing_only_costs_the_retrospective(api, work, twin):
    twin.script("implement", FIX)
    usual = twin.default

    def spend_the_rest(request):
        if request.stage == "review":
            api.limit(daily_usd="0")
            connection.close()  # This runs in one of the twin's threads.
        return usual(request)

    twin.default = spend_the_rest

    run = work(api.start())

    assert (outcome(run), twin.seen("retrospective")) == (("succeeded", None), [])


def test_runs_past_the_teams_limit_queue(api, work):
    api.limit(concurrent_runs=1)
    first, second = api.start(), api.start()
    leases.claim(first)
    assert outcome(work(second)) == ("queued", "concurrency")

    api.post(f"/runs/{first}/cancel")

    assert work(second)["status"] == "succeeded"


def test_only_an_admin_can_give_a_run_more_than_the_teams_cap(api, api_of, join):
    member = api_of(join("member"))

    assert member.post("/runs", task="x", budget_usd="0,50")["cap_usd"] == "0.50"
    member.post("/runs", task="x", budget_usd=6, expect=403)
    assert api.post("/runs", task="x", budget_usd=6)["cap_usd"] == "6.00"


def test_a_child_run_spends_from_its_parents_cap(api, work, owner):
    parent = Run.objects.get(pk=api.start())

    child = work(actions.start_run(owner, "Look around", mode="chat", parent=parent).pk)

    assert child["parent_id"] == parent.pk
    assert api.run(parent.pk)["cost_usd"] == child["cost_usd"] != "0.00"
