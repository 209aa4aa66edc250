from ninja import Router, Schema
from pydantic import StrictFloat, StrictInt

from billing import budgets, usage
from billing.money import exact_usd
from controlplane.teams.api import ApiRequest, Body

router = Router(tags=["money"])

Usd = str | StrictInt | StrictFloat


class BudgetIn(Body):
    daily_usd: Usd | None = None
    monthly_usd: Usd | None = None
    run_usd: Usd | None = None
    concurrent_runs: int | None = None
    stage_turns: dict[str, int] | None = None
    time_zone: str | None = None


class BudgetOut(Schema):
    daily_usd: str
    monthly_usd: str
    run_usd: str
    concurrent_runs: int
    stage_turns: dict[str, int]
    time_zone: str


class UsageRow(Schema):
    name: str
    cost_usd: str
    calls: int
    estimated_calls: int


class UsageOut(Schema):
    today_usd: str
    month_usd: str
    held_usd: str
    by_model: list[UsageRow]
    by_stage: list[UsageRow]
    by_person: list[UsageRow]


@router.get("/budget", response=BudgetOut)
def get_budget(request: ApiRequest) -> dict[str, object]:
    return budgets.describe(budgets.budget_of(request.auth.team_id))


@router.patch("/budget", response=BudgetOut)
def change_budget(request: ApiRequest, body: BudgetIn) -> dict[str, object]:
    return budgets.describe(budgets.set_limits(request.auth, **body.model_dump()))


@router.get("/usage", response=UsageOut)
def get_usage(request: ApiRequest) -> dict[str, object]:
    team = request.auth.team
    return {
        "today_usd": exact_usd(usage.spend_today(team).spent_nano),
        "month_usd": exact_usd(usage.spend_this_month(team).spent_nano),
        "held_usd": exact_usd(usage.held_nano(team)),
        **{
            f"by_{by}": [{**row, "cost_usd": exact_usd(row["nano"])} for row in rows]
            for by, rows in usage.breakdowns_today(team).items()
        },
    }
