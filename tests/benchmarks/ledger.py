"""Reserving and the usage page, with a thousand ledger rows and with a million."""

import shutil
import time
from collections import defaultdict
from statistics import median

from tests.benchmarks.support.installation import open_installation

SIZES = {"1k": 1000, "1m": 1_000_000}
ROUNDS = 7
CALLS_PER_ROUND = 100
PAGES_PER_ROUND = 3


def measure(folder):
    owner = open_installation(folder)
    from django.db import connection
    from django.test import Client

    from billing import grants, ledger
    from billing.limits import set_limits
    from billing.models import LedgerEntry
    from tests.benchmarks.support.history import write_history
    from tests.support.money import demand, new_token

    def use(size):
        connection.close()
        connection.settings_dict["NAME"] = folder / size

    set_limits(owner, **dict.fromkeys(["run_usd", "daily_usd", "monthly_usd", "person_daily_usd"], 10**6))
    grant, browser = grants.find(new_token(owner)), Client(headers={"Host": "localhost"})
    browser.force_login(owner.user)
    connection.close()
    empty = connection.settings_dict["NAME"]
    for size, rows in SIZES.items():
        shutil.copy(empty, folder / size)
        use(size)
        write_history(owner.team, rows)
        assert LedgerEntry.objects.count() == rows

    samples = defaultdict(list)
    for size in list(SIZES) * ROUNDS:  # In turns, so that a slow moment of the machine hits both.
        use(size)
        for _ in range(CALLS_PER_ROUND):
            started = time.perf_counter()
            reservation = ledger.reserve(grant, demand(1000, prompt_tokens=1000))
            samples[f"reserve_ms_{size}"].append(time.perf_counter() - started)
            ledger.release(reservation.hold)
        for _ in range(PAGES_PER_ROUND):
            started = time.perf_counter()
            assert f"in {SIZES[size]:,} calls" in browser.get("/usage").text
            samples[f"usage_page_ms_{size}"].append(time.perf_counter() - started)
    figures = {name: median(seconds) * 1000 for name, seconds in samples.items()}
    ratios = {
        f"{name}_ratio": figures[f"{name}_ms_1m"] / figures[f"{name}_ms_1k"] for name in ("reserve", "usage_page")
    }
    return {name: round(value, 2) for name, value in (figures | ratios).items()}
