from datetime import timedelta

import pytest
from django.utils import timezone

from controlplane.teams import notices
from controlplane.teams.models import Team
from runs import leases
from runs.models import Run
from runs.sweep import sweep
from tests.support.api import outcome
from tests.support.money import new_token, spend
from tests.twins.anthropic import Reply

pytestmark = pytest.mark.team


def chat(api, **options):
    return api.start(mode="chat", **options)


def claim_next():
    lease = leases.claim_next()
    return lease and lease.run.pk


def test_a_free_worker_serves_the_team_with_the_fewest_runs_going(api, api_of, join):
    small, late = (api_of(join("owner", Team.objects.create(name=name))) for name in ("Small", "Late"))
    flood, few = [chat(api) for _ in range(4)], [chat(small) for _ in range(2)]

    assert [claim_next() for _ in range(3)] == [flood[0], few[0], flood[1]]
    newcomer = chat(late)
    assert [claim_next() for _ in range(5)] == [newcomer, few[1], flood[2], flood[3], None]


def test_on_a_single_slot_teams_take_turns(api, api_of, join):
    other = api_of(join("owner", Team.objects.create(name="Other")))
    ours, theirs = [chat(api) for _ in range(2)], [chat(other) for _ in range(2)]

    served = []
    while run_id := claim_next():
        served.append(run_id)
        (api if run_id in ours else other).post(f"/runs/{run_id}/cancel")

    assert served == [ours[0], theirs[0], ours[1], theirs[1]]


def test_a_team_at_its_limit_holds_up_nobody_else_and_each_of_its_runs_says_why_once(api, api_of, join):
    api.limit(concurrent_runs=1)
    first, *rest = [chat(api) for _ in range(4)]
    theirs = chat(api_of(join("owner", Team.objects.create(name="Other"))))

    assert [claim_next() for _ in range(4)] == [first, theirs, None, None]
    for run_id in rest:
        assert [event["reason"] for event in api.events(run_id, "status")] == [None, "concurrency"]

    api.limit(concurrent_runs=2)
    assert [claim_next(), claim_next()] == [rest[0], None]


def test_begun_work_gets_a_free_place_before_older_work_that_has_not_begun(api, work):
    older, begun = chat(api), work(chat(api))["id"]
    api.post(f"/runs/{begun}/messages", text="And more")

    assert [claim_next(), claim_next()] == [begun, older]


@pytest.mark.parametrize("cap", ["daily", "monthly", "person_daily"])
def test_near_a_cap_queued_work_waits_for_the_work_in_progress(api, owner, work, cap):
    api.limit(**{f"{cap}_usd": "1"})
    in_progress, early, queued = (chat(api) for _ in range(3))
    leases.claim(in_progress)
    assert work(early)["status"] == "succeeded"

    spend(new_token(owner), 80_000)

    assert outcome(work(queued)) == ("queued", None)
    assert "kept for the runs in progress" in api.run(queued)["message"]
    api.post(f"/runs/{in_progress}/cancel")
    assert work(queued)["status"] == "succeeded"


def test_near_a_cap_queued_work_starts_with_money_that_nothing_else_can_need(api, owner, work):
    api.limit(daily_usd="1")
    spend(new_token(owner), 80_000)
    leases.claim(chat(api, budget_usd="0.10"))

    assert work(chat(api))["status"] == "succeeded"


def test_one_person_near_their_cap_holds_up_nobody_else(api, api_of, owner, join, work):
    api.limit(person_daily_usd="1")
    leases.claim(chat(api))
    spend(new_token(owner), 90_000)

    assert work(chat(api_of(join("member"))))["status"] == "succeeded"


@pytest.fixture
def two_at_the_cap(api, work, twin):
    """One that has begun and cannot pay for its next call, and an older one that could pay for its first."""
    api.limit(daily_usd="0.10")
    twin.script("answer", Reply("I was", stop_reason="max_tokens", usage={"output_tokens": 9300}))
    fresh, begun = chat(api), chat(api)
    assert outcome(work(begun)) == outcome(work(fresh)) == ("waiting", "daily_cap")
    sweep()
    assert (api.run(fresh)["turns"], outcome(api.run(fresh))) == (0, ("waiting", "daily_cap"))
    return begun, fresh


def test_when_a_cap_is_raised_the_work_in_progress_goes_first(api, two_at_the_cap):
    api.limit(daily_usd="20")
    sweep()

    assert (claim_next(), claim_next()) == two_at_the_cap


def test_work_that_gave_way_goes_on_when_the_other_is_cancelled(api, two_at_the_cap):
    begun, fresh = two_at_the_cap

    api.post(f"/runs/{begun}/cancel")
    sweep()

    assert claim_next() == fresh


def test_a_paused_team_starts_nothing_until_it_is_resumed(api, work, twin):
    api.limit(paused=True)
    run_id = chat(api)

    assert (outcome(work(run_id)), twin.requests, Run.objects.get().claimed_at) == (("waiting", "paused"), [], None)
    api.limit(daily_usd=99)
    sweep()
    assert api.run(run_id)["status"] == "waiting"

    api.limit(paused=False)
    sweep()
    assert work(run_id)["status"] == "succeeded"


def test_near_a_cap_money_is_kept_for_a_plan_that_waits_but_not_for_ever(api, owner, work, remote, clock):
    clock(owner.team.start_of(owner.team.today()))
    api.limit(daily_usd="1")
    api.add(remote)
    work(api.start(auto_approve_plan=False))
    spend(new_token(owner), 80_000)
    queued = chat(api)
    assert work(queued)["status"] == "queued"

    clock(timezone.now() + timedelta(hours=1))

    assert work(queued)["status"] == "succeeded"


def test_giving_way_to_yesterdays_runs_raises_no_alarm(api, work, clock, two_at_the_cap):
    clock(timezone.now() + timedelta(days=1))

    assert work(chat(api))["status"] == "waiting"

    assert not notices.open_notices().exists()
