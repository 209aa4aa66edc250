from django.http import HttpRequest, JsonResponse
from django.urls import path

from billing import pages as billing
from controlplane import navigation
from controlplane.api import api
from controlplane.credentials import pages as credentials
from controlplane.teams import pages as teams
from runs.costs import pages as costs
from runs.pages import approvals, runs
from runs.repositories import pages as repositories


def healthz(request: HttpRequest) -> JsonResponse:
    return JsonResponse({"status": "ok"})


urlpatterns = [
    path("", runs.run_list, name="runs"),
    path("runs/<int:run_id>", runs.run_page, name="run"),
    path("runs/<int:run_id>/state", runs.run_state, name="run-state"),
    path("runs/<int:run_id>/changes", runs.changes, name="run-changes"),
    path("runs/<int:run_id>/report", runs.report, name="run-report"),
    path("runs/<int:run_id>/cost", costs.run_cost, name="run-cost"),
    path("runs/<int:run_id>/artifacts/<int:artifact_id>", runs.artifact, name="artifact"),
    path("runs/<int:run_id>/cancel", runs.cancel, name="cancel-run"),
    path("runs/<int:run_id>/retry", runs.retry, name="retry-run"),
    path("runs/<int:run_id>/messages", runs.message, name="message-run"),
    path("approvals", approvals.inbox, name="approvals"),
    path("sidebar", navigation.sidebar, name="sidebar"),
    path("approvals/<int:approval_id>/decide", approvals.decide, name="decide"),
    path("repositories", repositories.repository_list, name="repositories"),
    path("repositories/<int:repository_id>", repositories.repository_page, name="repository"),
    path("repositories/<int:repository_id>/check", repositories.check, name="check-repository"),
    path("repositories/<int:repository_id>/remove", repositories.remove, name="remove-repository"),
    path("keys", credentials.keys, name="keys"),
    path("keys/<int:key_id>/remove", credentials.remove, name="remove-key"),
    path("estimate", costs.estimate, name="estimate"),
    path("usage", costs.usage_page, name="usage"),
    path("usage.csv", billing.usage_csv, name="usage-csv"),
    path("budget", billing.budget, name="budget"),
    path("budget/raise", billing.raise_cap, name="raise-cap"),
    path("budget/pause", billing.pause, name="pause"),
    path("prices", billing.prices, name="prices"),
    path("prices/<int:price_id>/remove", billing.remove_price, name="remove-price"),
    path("notices/<int:notice_id>/dismiss", teams.dismiss_notice, name="dismiss-notice"),
    path("team", teams.team, name="team"),
    path("team/switch", teams.switch_team, name="switch-team"),
    path("team/tokens/<int:token_id>/revoke", teams.revoke_token, name="revoke-token"),
    path("sign-in", teams.sign_in_help, name="sign-in-help"),
    path("sign-in/<str:token>", teams.sign_in, name="sign-in"),
    path("sign-out", teams.sign_out, name="sign-out"),
    path("api/v1/", api.urls),
    path("healthz", healthz),
]
