from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from agents.policy.custom import Effect
from agents.policy.rules import RULES
from agents.policy.tiers import Kind, Tier
from controlplane.errors import Invalid
from controlplane.teams.access import MemberRequest, page
from controlplane.teams.forms import problems_shown_on
from controlplane.teams.models import Team
from runs.models import ApprovalSettings, Repository, Rule
from runs.rules import actions
from runs.rules.trial import try_out

_CODE = {"class": "mono", "spellcheck": "false", "autocapitalize": "off"}
_CONSEQUENCES = {
    Tier.LOW: "Runs.",
    Tier.MEDIUM: "Runs in the sandbox.",
    Tier.HIGH: "Waits for a person.",
    Tier.DENIED: "Is refused.",
}


class LinesField(forms.CharField):
    widget = forms.Textarea({"rows": 1, "placeholder": "Optional, one a line", **_CODE})

    def clean(self, value: Any) -> list[str]:
        return str(super().clean(value)).splitlines()


class RuleForm(forms.Form):
    effect = forms.TypedChoiceField(coerce=Effect, choices=[(each, each.title()) for each in Effect], initial="ask")
    kind = forms.TypedChoiceField(label="By", coerce=Kind, choices=[(each, each.title()) for each in Kind])
    repository = forms.ModelChoiceField(Repository.objects.none(), label="In", required=False, empty_label="All")
    pattern = forms.CharField(
        widget=forms.TextInput({"placeholder": "make migrate", **_CODE}),
        help_text="A command's first words, a path as in .gitignore, a host or a tool. * stands for any text. "
        "A command that you allow must match whole, unless it ends in *.",
    )
    reason = forms.CharField(help_text="Shown to the agent, and to whoever decides.")
    # A field named `matches` would hide the form's DOM method of that name, which htmx calls.
    examples = LinesField(label="Examples that it must match", required=False)
    ignores = LinesField(label="Examples that it must not match", required=False)
    needs_second_person = forms.BooleanField(label="Ask someone other than the requester", required=False)

    def __init__(self, team: Team, data: Any, initial: dict[str, Any]) -> None:
        super().__init__(data, initial=initial)
        self.fields["repository"].queryset = Repository.objects.of(team)  # type: ignore[attr-defined]


class TrialForm(forms.Form):
    kind = forms.TypedChoiceField(
        coerce=Kind,
        choices=[(each, each.title()) for each in Kind if each != Kind.TOOL],
        widget=forms.Select({"aria-label": "Kind"}),
    )
    text = forms.CharField(
        required=False,
        widget=forms.TextInput({"placeholder": "env X=1 git push", "aria-label": "What to try", **_CODE}),
    )
    repository = forms.ModelChoiceField(
        Repository.objects.none(), required=False, empty_label=None, widget=forms.Select({"aria-label": "Repository"})
    )

    def __init__(self, team: Team, data: Any = None) -> None:
        super().__init__(data, auto_id="try_%s")
        self.fields["repository"].queryset = Repository.objects.of(team)  # type: ignore[attr-defined]


class SettingsForm(forms.Form):
    expiry_hours = forms.IntegerField(label="Hours until an action expires", help_text="A plan never expires.")
    needs_second_person = forms.BooleanField(
        label="Every action needs someone other than the requester", required=False
    )


@page("GET", "POST")
def rule_list(request: MemberRequest) -> HttpResponse:
    team = request.member.team
    form = RuleForm(team, request.POST or None, request.GET.dict())
    if form.is_valid():
        with problems_shown_on(form):
            given = dict(form.cleaned_data)
            rule = actions.add_rule(request.member, matches=given.pop("examples"), **given)
            is_wide = rule.effect == Effect.ALLOW and (rule.kind == Kind.TOOL or not rule.pattern.strip("*/"))
            warning = " It is very wide: much of what would have asked now runs unasked." if is_wide else ""
            messages.success(request, f"The rule is saved. It holds from each run's next step.{warning}")
            return redirect("rules")
    context = {
        "form": form,
        "trial_form": TrialForm(team),
        "settings_form": SettingsForm(initial=vars(ApprovalSettings.of(team.pk)), auto_id="settings_%s"),
        "rules": Rule.objects.of(team),
        "built_in": RULES.values(),
    }
    return render(request, "rules/rules.html", context)


@page("POST")
def trial(request: MemberRequest) -> HttpResponse:
    form, verdict = TrialForm(request.member.team, request.POST), None
    if form.is_valid() and form.cleaned_data["text"]:
        with problems_shown_on(form):
            verdict = try_out(request.member.team, **form.cleaned_data)
    return render(
        request,
        "rules/verdict.html",
        {"form": form, "verdict": verdict, "consequence": verdict and _CONSEQUENCES[verdict.tier]},
    )


@page("POST")
def remove(request: MemberRequest, rule_id: int) -> HttpResponse:
    actions.remove_rule(request.member, get_object_or_404(Rule.objects.of(request.member.team), pk=rule_id))
    messages.success(request, "The rule is removed.")
    return redirect("rules")


@page("POST")
def change_settings(request: MemberRequest) -> HttpResponse:
    form = SettingsForm(request.POST)
    if not form.is_valid():
        raise Invalid("The hours until an action expires must be a whole number.")
    actions.change_approval_settings(request.member, **form.cleaned_data)
    messages.success(request, "The settings are saved.")
    return redirect("rules")
