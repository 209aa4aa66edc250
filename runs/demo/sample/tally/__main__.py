import sys
from decimal import Decimal

from tally.split import split_evenly

amount, *names = sys.argv[1:]
for name, cents in zip(names, split_evenly(int(Decimal(amount) * 100), len(names)), strict=True):
    print(f"{name}: ${Decimal(cents) / 100:.2f}")
