from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render

from billing import caps, export, limits, team_prices
from billing.budgets import budget_of
from billing.forms import LimitsForm, PeriodForm, PriceForm, RaiseForm
from billing.history import recent_changes
from billing.money import display_usd
from billing.prices import Price
from controlplane.errors import Invalid
from controlplane.teams.access import MemberRequest, go_back, page
from controlplane.teams.forms import problems_shown_on


@page("GET", "POST")
def budget(request: MemberRequest) -> HttpResponse:
    current = budget_of(request.member.team_id)
    form = LimitsForm(current, request.POST or None)
    if form.is_valid():
        with problems_shown_on(form):
            limits.set_limits(request.member, **form.changes())
            messages.success(request, "The limits are saved. Caps apply from the next model call.")
            return redirect("budget")
    standing = caps.standing(current, request.member.user_id)
    context = {
        "form": form,
        "budget": current,
        "caps": standing,
        "most_nano": caps.most_today_and_tomorrow(current, standing),
        "changes": recent_changes(request.member.team),
    }
    return render(request, "billing/budget.html", context)


@page("POST")
def raise_cap(request: MemberRequest) -> HttpResponse:
    form = RaiseForm(request.POST)
    if not form.is_valid():
        raise Invalid("Choose the daily, the monthly or the per-person cap.")
    kind, today_only = caps.TEAM_KINDS[form.cleaned_data["cap"]], form.cleaned_data["today_only"]
    cap_nano = limits.raise_cap(request.member, kind, form.cleaned_data["usd"], today_only=today_only)
    until = "for today" if today_only else "from now on"
    messages.success(request, f"{kind.title.capitalize()} is {display_usd(cap_nano)} {until}.")
    return go_back(request)


@page("POST")
def pause(request: MemberRequest) -> HttpResponse:
    limits.set_limits(request.member, paused="resume" not in request.POST)
    return go_back(request)


@page("GET", "POST")
def prices(request: MemberRequest) -> HttpResponse:
    table = team_prices.price_table(budget_of(request.member.team_id))
    edited = next((_as_initial(price) for price, _ in table if price.model == request.GET.get("model")), None)
    form = PriceForm(request.POST or None, edited)
    if form.is_valid():
        with problems_shown_on(form):
            model, above_tokens = form.cleaned_data["model"], form.cleaned_data["above_tokens"]
            own = team_prices.set_price(request.member, model, form.rates(), above_tokens, form.rates("long_"))
            free = "" if own.price.rates().output else " At no cost, only turns and minutes limit this model."
            messages.success(request, f"The price is saved. It applies from the next model call.{free}")
            return redirect("prices")
    return render(request, "billing/prices.html", {"form": form, "table": table})


@page("POST")
def remove_price(request: MemberRequest, price_id: int) -> HttpResponse:
    team_prices.remove_price(request.member, get_object_or_404(request.member.team.prices, pk=price_id))
    messages.success(request, "The team's own price is removed.")
    return redirect("prices")


@page("GET")
def usage_csv(request: MemberRequest) -> HttpResponseBase:
    form = PeriodForm(request.member.team, request.GET)
    if not form.is_valid():
        raise Invalid(str(form.non_field_errors()[0]))
    return export.csv_response(request.member.team, form.period)


def _as_initial(price: Price) -> dict[str, Any]:
    initial: dict[str, Any] = {"model": price.model, **price.rates().as_text()}
    for start, rates in price.tiers[1:]:
        initial |= {"above_tokens": start, **{f"long_{kind}": rate for kind, rate in rates.as_text().items()}}
    return initial
