from datetime import timedelta

from django.utils import timezone

from billing import grants
from billing.models import Account

MODEL = "claude-sonnet-5-5"
# Its list price, in nano-dollars per token.
INPUT, OUTPUT, CACHE_READ, CACHE_WRITE, CACHE_WRITE_1H = 2000, 10_000, 100, 2500, 4000


def new_token(member, *, turns=1000, account=None):
    return grants.issue(
        account or Account.objects.create(team=member.team),
        payer_id=member.user_id,
        run_id=7,
        stage="plan",
        turn_limit=turns,
        turn_scope="1",
        expires_at=timezone.now() + timedelta(hours=1),
    )


def provider_bill(twin):
    return sum(usage["input_tokens"] * INPUT + usage["output_tokens"] * OUTPUT for _, usage in twin.billed)
