from django.db import connection

from billing import grants, ledger
from billing.models import Hold
from tests.support.money import demand, nano, new_token


def test_a_call_that_settles_while_the_usage_is_read_is_not_left_out(api, owner):
    ledger.reserve(grants.find(new_token(owner)), demand(1))
    unsettled = [hold := Hold.objects.get()]

    def settle_before_the_holds_are_read(execute, sql, *rest):
        if 'FROM "billing_hold"' in sql and unsettled:
            ledger.settle_at_hold(unsettled.pop())
        return execute(sql, *rest)

    with connection.execute_wrapper(settle_before_the_holds_are_read):
        usage = api.get("/usage")

    assert (unsettled, nano(usage["cost_usd"]) + nano(usage["held_usd"])) == ([], hold.held_nano)
