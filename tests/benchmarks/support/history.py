"""A month of a busy team's runs and calls, written in bulk."""

import json
import random
from collections import Counter
from datetime import timedelta

from django.db import connection, transaction
from django.utils import timezone

from billing.models import Account, DayTotal, Grant
from billing.prices import Usage, list_price
from controlplane.teams.actions import add_member
from runs.models import Repository, Run, RunRepository

CALLS_PER_GRANT = 10
STAGES = {
    "screen": "claude-haiku-5-5",
    "plan": "claude-sonnet-5-5",
    "implement": "claude-opus-5-5",
    "review": "claude-opus-5-5",
    "test": "claude-haiku-5-5",
}
_ENTRY = """
    INSERT INTO billing_ledgerentry
        (team_id, grant_id, model, at, day, cost_nano, held_nano, tokens, rates, personal_key, estimated)
    VALUES (%s, %s, %s, %s, %s, %s, %s, %s, %s, FALSE, FALSE)
"""


@transaction.atomic
def write_history(team, calls):
    dice, now = random.Random(1), timezone.now()
    people = [add_member(team, f"person{number}@example.com", None).user for number in range(20)]
    names = [f"repository-{number}" for number in range(10)]
    repositories = [Repository.objects.create(team=team, name=name, url=name, identity=name) for name in names]
    accounts = Account.objects.bulk_create(Account(team=team) for _ in range(calls // CALLS_PER_GRANT // len(STAGES)))
    runs = Run.objects.bulk_create(
        Run(
            team=team,
            account=account,
            task="Fix it. " * 50,
            mode="code",
            status="succeeded",
            **dict.fromkeys(["requester", "payer"], dice.choice(people)),
            finished_at=now - timedelta(days=29 - number * 30 // len(accounts)),
        )
        for number, account in enumerate(accounts)
    )
    checkouts = RunRepository.objects.bulk_create(
        RunRepository(run=run, repository=dice.choice(repositories), merged_at=dice.choice([None, run.finished_at]))
        for run in runs
    )
    work = [(each.run, each.repository.name, stage) for each in checkouts for stage in STAGES]
    grants = Grant.objects.bulk_create(
        Grant(
            digest=str(number),
            team=team,
            payer=run.payer,
            account=run.account,
            run_id=run.pk,
            stage=stage,
            repositories=[name],
            turn_limit=100,
            turns=CALLS_PER_GRANT,
        )
        for number, (run, name, stage) in enumerate(work)
    )
    totals, rows = {}, []
    for grant, (run, name, stage) in zip(grants, work, strict=True):
        model, at = STAGES[stage], run.finished_at.replace(tzinfo=None)
        usage, rates = Usage(50, dice.randrange(900), dice.randrange(40_000), 1500), list_price(model).rates()
        cost, details = rates.cost_nano(usage), map(json.dumps, (usage._asdict(), rates.as_text()))
        rows += [(team.pk, grant.pk, model, str(at), str(at.date()), cost, 2 * cost, *details)] * CALLS_PER_GRANT
        run.account.spent_nano += cost * CALLS_PER_GRANT
        run.account.turns += CALLS_PER_GRANT
        one = {"calls": 1, "cost_nano": cost, "prompt_tokens": usage.prompt_tokens}
        one |= {"cache_read_tokens": usage.cache_read, "cache_saved_nano": rates.saved_by_cache_nano(usage)}
        under = {"team": "", "person": run.payer_id, "repository": name, "model": model, "stage": stage, "key": "team"}
        for key in under.items():
            totals.setdefault((at.date(), *key), Counter()).update({n: v * CALLS_PER_GRANT for n, v in one.items()})
    with connection.cursor() as cursor:
        cursor.executemany(_ENTRY, rows)
    Account.objects.bulk_update(accounts, ["spent_nano", "turns"], 200)
    same = {"team": team, "estimated_calls": 0, "over_hold_calls": 0, "daily_cap_nano": team.budget.daily_nano}
    DayTotal.objects.bulk_create(
        DayTotal(day=day, dimension=dimension, name=name, **same, **sums)
        for (day, dimension, name), sums in totals.items()
    )
