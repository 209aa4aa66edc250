"""What the gateway must know about a provider's API."""

from collections.abc import Callable, Iterable, Iterator, Set
from dataclasses import dataclass
from typing import Any

from billing.gateway.meter import Meter
from billing.refusals import CallRefused, Code
from controlplane.credentials.models import Provider

Json = dict[str, Any]


@dataclass(frozen=True)
class Features:
    """What a request's bytes do not say about its cost."""

    # Tokens that the provider adds, or charges by something other than length.
    hidden_tokens: int
    prompt_kinds: tuple[str, ...]
    # The provider refuses an output limit below this.
    least_output_tokens: int = 0


@dataclass(frozen=True)
class Dialect:
    name: str
    provider: Provider
    path: str
    count_path: str
    output_field: str
    # None where a request must name its own limit.
    default_output_tokens: int | None
    # Those that the counting route takes.
    prompt_fields: Set[str]
    client_headers: tuple[str, ...]
    # Raises CallRefused for anything whose cost has no bound.
    features: Callable[[Json], Features]
    new_meter: Callable[[], Meter]


def unknown_fields(part: Json, known: Set[str]) -> Iterator[str]:
    """Providers keep adding options that change the price, so only known ones pass."""
    return (f"the field `{field}`" for field in part.keys() - known if part[field] is not None)


def other_value(part: Json, field: str, *bounded: object) -> Iterator[str]:
    if part.get(field) not in (None, *bounded):
        yield f"`{field}: {part[field]}`"


def refuse_any(unbounded: Iterable[str]) -> None:
    for feature in unbounded:
        raise CallRefused(Code.UNBOUNDED, f"The cost of {feature[:100]} has no bound, so it is not forwarded.")
