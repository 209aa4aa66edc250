"""Issuing, renewing and revoking the tokens that the gateway accepts."""

from collections.abc import Iterable
from datetime import datetime

from django.db.models import Sum
from django.utils import timezone

from billing.models import Account, Grant
from controlplane.teams import tokens


def issue(
    account: Account,
    *,
    payer_id: int,
    run_id: int | None,
    stage: str,
    turn_limit: int,
    turn_scope: str,
    expires_at: datetime,
) -> str:
    token = tokens.new_token("sbg_")
    Grant.objects.create(
        digest=tokens.digest(token),
        team_id=account.team_id,
        account=account,
        payer_id=payer_id,
        run_id=run_id,
        stage=stage,
        turn_limit=turn_limit,
        turn_scope=turn_scope,
        expires_at=expires_at,
    )
    return token


def find(token: str) -> Grant | None:
    live = Grant.objects.filter(expires_at__gt=timezone.now())
    return live.select_related("team").filter(digest=tokens.digest(token)).first()


def renew(run_ids: Iterable[int], until: datetime) -> None:
    Grant.objects.filter(run_id__in=run_ids, expires_at__isnull=False).update(expires_at=until)


def revoke(run_id: int) -> None:
    Grant.objects.filter(run_id=run_id, expires_at__isnull=False).update(expires_at=None)


def turns_used(account_id: int, stage: str, turn_scope: str) -> int:
    sharing = Grant.objects.filter(account_id=account_id, stage=stage, turn_scope=turn_scope)
    used: int = sharing.aggregate(used=Sum("turns", default=0))["used"]
    return used
