from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render

from billing import budgets, usage
from billing.models import DEFAULT_STAGE_TURNS
from controlplane.teams.access import MemberRequest, page
from controlplane.teams.forms import problems_shown_on


class BudgetForm(forms.Form):
    run_usd = forms.CharField(label="Per-run cap ($)", help_text="A run that reaches it stops, with its work kept.")
    daily_usd = forms.CharField(label="Daily cap ($)", help_text="Runs that reach it wait for midnight or a raise.")
    monthly_usd = forms.CharField(label="Monthly cap ($)")
    time_zone = forms.CharField(label="Time zone", help_text="Where the team's day and month begin.")
    concurrent_runs = forms.IntegerField(label="Runs at once", help_text="The rest queue.")

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields.update({stage: forms.IntegerField(label=stage.title()) for stage in DEFAULT_STAGE_TURNS})

    def limit_fields(self) -> list[forms.BoundField]:
        return [field for field in self if field.name not in DEFAULT_STAGE_TURNS]

    def turn_fields(self) -> list[forms.BoundField]:
        return [self[stage] for stage in DEFAULT_STAGE_TURNS]


@page("GET", "POST")
def budget(request: MemberRequest) -> HttpResponse:
    team = request.member.team
    limits = budgets.budget_of(team.pk)
    form = BudgetForm(request.POST or None, initial={**budgets.describe(limits), **limits.stage_turns})
    if form.is_valid():
        with problems_shown_on(form):
            turns = {stage: form.cleaned_data.pop(stage) for stage in DEFAULT_STAGE_TURNS}
            budgets.set_limits(request.member, stage_turns=turns, **form.cleaned_data)
            messages.success(request, "The limits are saved. They apply from the next model call.")
            return redirect("budget")
    context = {
        "form": form,
        "month": usage.spend_this_month(team),
        "held_nano": usage.held_nano(team),
        "breakdowns": usage.breakdowns_today(team),
    }
    return render(request, "billing/budget.html", context)
