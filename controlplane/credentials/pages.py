from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from controlplane.credentials import actions
from controlplane.credentials.models import ModelKey, Provider
from controlplane.teams.access import MemberRequest, page
from controlplane.teams.forms import problems_shown_on
from controlplane.teams.models import Membership


class KeyForm(forms.Form):
    provider = forms.ChoiceField(choices=Provider, required=False)
    secret = forms.CharField(
        label="API key",
        widget=forms.PasswordInput(attrs={"autocomplete": "off"}),
        help_text="Stored encrypted and never shown again. Agents never see it.",
    )
    base_url = forms.CharField(
        label="Base URL", required=False, help_text="Only if you reach the provider's API through your own proxy."
    )
    personal = forms.BooleanField(label="Use it only for my own runs", required=False)

    def __init__(self, member: Membership, data: Any) -> None:
        super().__init__(data)
        if not member.can_administer:
            del self.fields["base_url"]
            self.fields["personal"] = forms.BooleanField(widget=forms.HiddenInput, initial=True, required=False)

    def clean_provider(self) -> str:
        return str(self.cleaned_data["provider"] or Provider.ANTHROPIC)


@page("GET", "POST")
def keys(request: MemberRequest) -> HttpResponse:
    form = KeyForm(request.member, request.POST or None)
    if form.is_valid():
        with problems_shown_on(form):
            actions.add_model_key(request.member, **form.cleaned_data)
            messages.success(request, "The key is stored.")
            return redirect("runs" if "checklist" in request.GET else "keys")
    return render(request, "credentials/keys.html", {"form": form, "keys": ModelKey.objects.seen_by(request.member)})


@page("POST")
def remove(request: MemberRequest, key_id: int) -> HttpResponse:
    actions.remove_model_key(request.member, get_object_or_404(ModelKey.objects.seen_by(request.member), pk=key_id))
    messages.success(request, "The key is removed.")
    return redirect("keys")
