"""Amounts are integer nano-dollars. This is where they meet people."""

import re
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal

from controlplane.errors import Invalid

NANO_PER_USD = 10**9
MAX_USD = 1_000_000

Amount = str | int | float

_PLAIN = re.compile(r"\d+[.,]?\d*|[.,]\d+")
_AMBIGUOUS = re.compile(r"[1-9]\d{0,2},\d{3}")
_GROUPED = re.compile(r"[1-9]\d{0,2}(?P<group>[,.' ])\d{3}(?:(?P=group)\d{3})*(?:(?!(?P=group))[.,]\d+)?")


def parse_usd(typed: Amount, what: str = "The amount") -> int:
    """Reads an amount as people type it: `50`, `$50.00`, `50,5` or `1,000.50`."""
    if not isinstance(typed, str):
        typed = format(Decimal(str(typed)).normalize(), "f")
    elif re.fullmatch(r"\D*[1-9]\d{0,2}\.\d00\D*", typed):
        raise _ambiguous(what, typed.strip())
    text = re.sub(r"(?i)^(?:US\$|\$|USD) ?| ?(?:\$|USD)$", "", " ".join(typed[:100].split()))
    if text.startswith("-"):
        raise Invalid(f"{what} cannot be negative.")
    if _AMBIGUOUS.fullmatch(text):
        raise _ambiguous(what, text)
    if not _PLAIN.fullmatch(text):
        grouped = _GROUPED.fullmatch(text)
        if not grouped:
            raise Invalid(f"{what} must be a number of US dollars, such as 50 or 12.50, not {text!r}.")
        text = text.replace(grouped["group"], "")
    usd = Decimal(text.replace(",", "."))
    if usd > MAX_USD:
        raise Invalid(f"{what} can be at most ${MAX_USD:,}.")
    return int(usd * NANO_PER_USD)


def exact_usd(nano: int) -> str:
    """The exact decimal, with at least two places."""
    whole, fraction = divmod(abs(nano), NANO_PER_USD)
    return f"{'-' * (nano < 0)}{whole}.{f'{fraction:09d}'.rstrip('0'):0<2}"


def display_usd(nano: int, *, round_down: bool = False) -> str:
    """In cents or, below ten cents, in hundredths of a cent. A cost is rounded up, and what is left down."""
    step = Decimal("0.01" if abs(nano) >= NANO_PER_USD // 10 else "0.0001")
    rounded = (Decimal(abs(nano)) / NANO_PER_USD).quantize(step, ROUND_FLOOR if round_down else ROUND_CEILING)
    return f"{'-' * (nano < 0)}${exact_usd(int(rounded * NANO_PER_USD))}"


def _ambiguous(what: str, text: str) -> Invalid:
    whole, rest = re.findall(r"\d+", text)
    return Invalid(
        f"{what} is ambiguous: the separator in {text!r} could mark thousands or decimals. "
        f"Write it as {whole}{rest} or {whole}.{rest.rstrip('0'):0<2}."
    )
