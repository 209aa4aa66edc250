"""What a person should know without watching a run. It shows on every page, and is mailed if mail is set up."""

import logging
import smtplib
from collections.abc import Iterable
from datetime import datetime

from django.conf import settings
from django.core import mail
from django.db.models import Q, QuerySet
from django.utils import timezone

from controlplane.teams.models import Membership, Notice

logger = logging.getLogger(__name__)

_MAIL_BATCH = 50


def notify(
    recipients: Iterable[Membership],
    topic: str,
    level: Notice.Level,
    text: str,
    path: str,
    expires_at: datetime | None = None,
) -> bool:
    """Tells each of them once per topic, and again if its level rises. True if anyone was told."""
    content = {"level": level, "text": text, "path": path, "expires_at": expires_at}
    told = False
    for member in sorted(recipients, key=lambda member: member.pk):  # One order, so that two writers cannot deadlock.
        notice, created = Notice.objects.get_or_create(member=member, topic=topic, defaults=content)
        if rose := notice.level < level:
            Notice.objects.filter(pk=notice.pk).update(**content, dismissed=False, mailed=False)
        told |= created or rose
    return told


def withdraw(team_id: int, topic_start: str) -> None:
    Notice.objects.filter(member__team_id=team_id, topic__startswith=topic_start).delete()


def dismiss(notice: Notice) -> None:
    Notice.objects.filter(pk=notice.pk).update(dismissed=True)


def open_notices() -> QuerySet[Notice]:
    current = Q(expires_at=None) | Q(expires_at__gt=timezone.now())
    return Notice.objects.filter(current, dismissed=False).order_by("-level", "id")


def deliver() -> None:
    """Mails what is due. Whatever the server cannot take now is tried again next time."""
    Notice.objects.filter(expires_at__lt=timezone.now()).delete()
    if not settings.EMAIL_HOST:
        return
    due = open_notices().filter(mailed=False, member__team__is_demo=False)
    for notice in due.select_related("member__user", "member__team")[:_MAIL_BATCH]:
        if not due.filter(pk=notice.pk).update(mailed=True):
            continue  # Another worker has it.
        try:
            _mail(notice)
        except (smtplib.SMTPRecipientsRefused, smtplib.SMTPDataError) as error:
            logger.warning("The mail server refuses notice %s (%s). It is not sent again.", notice.pk, error)
        except OSError as error:
            Notice.objects.filter(pk=notice.pk).update(mailed=False)
            logger.warning("Cannot send mail (%s). Check SHIFTBOSS_EMAIL_URL.", error)
            return


def _mail(notice: Notice) -> None:
    subject = " ".join(f"[{notice.member.team}] {notice.text}".split())[:150]
    link = f"\n\n{settings.PUBLIC_URL}{notice.path}" if settings.PUBLIC_URL else ""
    mail.send_mail(subject, notice.text + link, None, [notice.member.user.email])
