from datetime import timedelta
from email import message_from_bytes, policy

import pytest
from aiosmtpd.controller import Controller
from django.utils import timezone

from controlplane.teams import notices
from controlplane.teams.models import Notice
from tests.support.forms import submit
from tests.support.money import new_token, spend
from tests.support.waiting import free_port
from tests.twins.anthropic import Reply

pytestmark = pytest.mark.team


def long_answer(*output_tokens):
    return [Reply("More", stop_reason="max_tokens", usage={"output_tokens": tokens}) for tokens in output_tokens]


def warning_of(api, name):
    return next(cap["warning"] for cap in api.get("/usage")["caps"] if cap["name"] == name)


def test_a_run_says_once_that_most_of_its_cap_is_spent(api, work, twin):
    twin.script("answer", *long_answer(15_000, 15_000, 11_000, 100, 100))

    run = work(api.start(mode="chat", budget_usd="0.50"))

    said = [event["data"]["text"] for event in api.events(run["id"]) if event["type"] in ("message", "notice")]
    assert said[1:] == ["More"] * 3 + ["80% or more of this run's cap of $0.50 is spent.", "More", "More", "Done."]
    assert not Notice.objects.exists()


@pytest.mark.parametrize(
    ("cap", "name"), [("daily", "daily_cap"), ("monthly", "monthly_cap"), ("person_daily", "person_cap")]
)
def test_admins_and_the_spender_are_warned_at_80_and_at_100_percent(
    api, api_of, owner, join, work, twin, browse, cap, name
):
    api.limit(**{f"{cap}_usd": "0.10"})
    member, viewer, admin = join("member"), join("viewer"), browse(owner)
    spender = api_of(member)
    twin.script("answer", *long_answer(7000), "Done.", *long_answer(1000), "Done.", *long_answer(5000))

    work(spender.start(mode="chat"))
    assert (warning_of(spender, name), Notice.objects.count()) == (None, 0)

    work(spender.start(mode="chat"))
    assert warning_of(spender, name) == 80
    assert ["80% or more" in browse(each).get("/").text for each in (owner, member, viewer)] == [True, True, False]
    assert "80% or more" not in submit(admin, admin.get("/"), "Dismiss").text

    work(spender.start(mode="chat"))
    assert warning_of(spender, name) == 100
    assert "have reached" in admin.get("/sidebar").text

    api.limit(**{f"{cap}_usd": "9"})
    assert "have reached" not in admin.get("/").text


def test_a_warning_ends_with_its_day_and_only_its_reader_can_dismiss_it(api, owner, join, work, browse, clock):
    spend(new_token(owner), 9000)
    api.limit(daily_usd="0.11")
    work(api.start(mode="chat"))
    assert browse(join("admin")).post(f"/notices/{Notice.objects.get().pk}/dismiss").status_code == 404
    assert "80% or more" in browse(owner).get("/").text

    clock(timezone.now() + timedelta(days=1))

    assert "80% or more" not in browse(owner).get("/").text


class Inbox(list):
    async def handle_DATA(self, server, session, envelope):
        self.append(message_from_bytes(envelope.content, policy=policy.default))
        return "250 OK"


def test_a_warning_is_mailed_once_even_if_the_mail_server_was_down(api, owner, work, settings):
    settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
    settings.EMAIL_HOST, settings.EMAIL_PORT, settings.PUBLIC_URL = "127.0.0.1", free_port(), "https://boss.example"
    api.limit(daily_usd=0)
    work(api.start(mode="chat"))
    notices.deliver()

    inbox = Inbox()
    server = Controller(inbox, hostname="127.0.0.1", port=settings.EMAIL_PORT)
    server.start()
    try:
        notices.deliver()
        notices.deliver()
    finally:
        server.stop()

    (mail,) = inbox
    assert mail["To"] == owner.user.email
    assert mail["Subject"].startswith("[My team] Runs have reached the team's daily cap")
    assert "https://boss.example/budget" in mail.get_content()
