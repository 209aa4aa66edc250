from django.urls import path

from controlplane.teams import pages

urlpatterns = [
    path("notices/<int:notice_id>/dismiss", pages.dismiss_notice, name="dismiss-notice"),
    path("team", pages.team, name="team"),
    path("team/switch", pages.switch_team, name="switch-team"),
    path("team/tokens/<int:token_id>/revoke", pages.revoke_token, name="revoke-token"),
    path("sign-in", pages.sign_in_help, name="sign-in-help"),
    path("sign-in/<str:token>", pages.sign_in, name="sign-in"),
    path("sign-out", pages.sign_out, name="sign-out"),
]
