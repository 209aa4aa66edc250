from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from controlplane.credentials import actions
from controlplane.credentials.models import Provider
from controlplane.teams.access import MemberRequest, page
from controlplane.teams.forms import problems_shown_on


class KeyForm(forms.Form):
    secret = forms.CharField(
        label="Anthropic API key",
        widget=forms.PasswordInput(attrs={"autocomplete": "off", "placeholder": "sk-ant-…"}),
        help_text="Stored encrypted and never shown again. Agents never see it.",
    )
    base_url = forms.CharField(
        label="Base URL", required=False, help_text="Only if you reach the Messages API through your own proxy."
    )


@page("GET", "POST")
def keys(request: MemberRequest) -> HttpResponse:
    team, form = request.member.team, KeyForm(request.POST or None)
    if form.is_valid():
        with problems_shown_on(form):
            actions.add_model_key(request.member, Provider.ANTHROPIC, **form.cleaned_data)
            messages.success(request, "The key is stored.")
            return redirect("runs" if "checklist" in request.GET else "keys")
    return render(request, "credentials/keys.html", {"form": form, "keys": team.model_keys.order_by("id")})


@page("POST")
def remove(request: MemberRequest, key_id: int) -> HttpResponse:
    actions.remove_model_key(request.member, get_object_or_404(request.member.team.model_keys, pk=key_id))
    messages.success(request, "The key is removed.")
    return redirect("keys")
