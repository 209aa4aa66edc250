import pytest

from tests.support.remotes import FIX
from tests.twins.anthropic import call, command

HAIKU, SONNET, OPUS = "claude-haiku-5-5", "claude-sonnet-5-5", "claude-opus-5-5"


@pytest.fixture(autouse=True)
def repository(api, remote, twin):
    api.add(remote)
    twin.script("plan", call("submit_plan", plan="Change the code, then test it.", model=OPUS))
    twin.script("implement", command("touch calc/new"))
    twin.script("test", FIX)


def used(twin):
    return {request.stage: request.body["model"] for request in twin.requests}


def expected(*, fast, plan, implement):
    return dict.fromkeys(["screen", "test", "retrospective"], fast) | {
        "plan": plan,
        "implement": implement,
        "review": implement,
    }


def test_each_stage_has_its_model_and_the_plan_picks_the_implementations(api, work, twin):
    work(api.start())

    assert used(twin) == expected(fast=HAIKU, plan=SONNET, implement=OPUS)


def test_a_team_sets_its_own_models_and_the_callers_choice_beats_the_plans(api, work, twin):
    api.limit(models={"fast": "claude-haiku-4-5"})

    work(api.start(model=" Claude-Sonnet-5-6 "))

    assert used(twin) == expected(fast="claude-haiku-4-5", plan="claude-sonnet-5-6", implement="claude-sonnet-5-6")


def test_neither_the_caller_nor_the_plan_can_pick_a_model_that_is_not_allowed(api, work, twin):
    api.limit(allowed_models=[SONNET])

    assert "does not allow" in api.post("/runs", task="x", model=OPUS, expect=422)["detail"]
    assert work(api.start())["status"] == "succeeded"
    assert used(twin) == expected(fast=SONNET, plan=SONNET, implement=SONNET)
    assert OPUS not in twin.seen("plan")[0].last_said


def test_a_model_that_is_no_longer_allowed_is_replaced_with_a_warning(api, work, twin):
    run_id = work(api.start(model=OPUS, auto_approve_plan=False))["id"]
    api.limit(allowed_models=[HAIKU, SONNET])
    api.decide("approve")

    work(run_id)

    assert used(twin) == expected(fast=HAIKU, plan=OPUS, implement=SONNET)
    assert f"no longer allows {OPUS}, so {SONNET} is used" in str(api.events(run_id, "notice"))
