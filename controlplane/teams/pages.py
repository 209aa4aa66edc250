from django import forms
from django.contrib.auth import login, logout
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_GET, require_POST

from controlplane.teams import actions, notices
from controlplane.teams.access import TEAM_SESSION_KEY, MemberRequest, go_back, page


class TokenForm(forms.Form):
    name = forms.CharField(max_length=100, label="What is it for?")


@require_GET
def sign_in(request: HttpRequest, token: str) -> HttpResponse:
    member = actions.redeem_sign_in_token(token)
    if member:
        login(request, member.user)
        request.session[TEAM_SESSION_KEY] = member.team_id
    elif not request.user.is_authenticated:
        return render(request, "teams/sign_in.html", {"spent": True}, status=403)
    return redirect("runs")


@require_GET
def sign_in_help(request: HttpRequest) -> HttpResponse:
    return render(request, "teams/sign_in.html")


@require_POST
def sign_out(request: HttpRequest) -> HttpResponse:
    logout(request)
    return redirect("sign-in-help")


@page("POST")
def switch_team(request: MemberRequest) -> HttpResponse:
    for member in request.member.user.memberships.all():
        if str(member.team_id) == request.POST.get("team"):
            request.session[TEAM_SESSION_KEY] = member.team_id
    return redirect("runs")


@page("GET", "POST")
def team(request: MemberRequest) -> HttpResponse:
    form, new_token = TokenForm(request.POST or None), None
    if form.is_valid():
        form, new_token = TokenForm(), actions.create_api_token(request.member, form.cleaned_data["name"])
    context = {
        "form": form,
        "new_token": new_token,
        "members": request.member.team.memberships.select_related("user").order_by("id"),
        "tokens": request.member.tokens.order_by("-id"),
    }
    return render(request, "teams/team.html", context)


@page("POST")
def revoke_token(request: MemberRequest, token_id: int) -> HttpResponse:
    actions.revoke_api_token(get_object_or_404(request.member.tokens, pk=token_id))
    return redirect("team")


@page("POST")
def dismiss_notice(request: MemberRequest, notice_id: int) -> HttpResponse:
    notices.dismiss(get_object_or_404(request.member.notices, pk=notice_id))
    return go_back(request)
