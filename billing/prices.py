"""What a model's tokens cost: the operator's prices.toml first, then genai-prices."""

import math
import tomllib
from dataclasses import asdict, dataclass
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from django.conf import settings
from django.utils import timezone
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from controlplane.errors import Invalid

if TYPE_CHECKING:
    from genai_prices.data_snapshot import DataSnapshot

# A rate is in dollars per million tokens, which is this many nano-dollars per token.
NANO_PER_RATE_UNIT = 1000

Rate = Annotated[Decimal, Field(ge=0)]


class NoPrice(Invalid):
    pass


@dataclass(frozen=True)
class Usage:
    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cache_write_1h: int = 0

    @property
    def prompt_tokens(self) -> int:
        return self.input + self.cache_read + self.cache_write + self.cache_write_1h


class Rates(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    input: Rate
    output: Rate
    # Where a price leaves these out, they are Anthropic's multiples of the input rate.
    cache_read: Rate = Field(default_factory=lambda given: given.get("input", 0) * Decimal("0.1"))
    cache_write: Rate = Field(default_factory=lambda given: given.get("input", 0) * Decimal("1.25"))
    cache_write_1h: Rate = Field(default_factory=lambda given: given.get("input", 0) * 2)

    def cost_nano(self, usage: Usage) -> int:
        total: Decimal = sum(count * getattr(self, kind) for kind, count in asdict(usage).items())
        return math.ceil(total * NANO_PER_RATE_UNIT)


@dataclass(frozen=True)
class Price:
    # Rising by prompt length: past a tier's start, its rates apply to every token of the call.
    tiers: tuple[tuple[int, Rates], ...]

    def rates(self, prompt_tokens: int) -> Rates:
        return next(rates for start, rates in reversed(self.tiers) if prompt_tokens > start or start == 0)


def price_of(model: str) -> Price:
    path = settings.DATA_DIR / "prices.toml"
    price = _operator_price(path, model) or _published_price(model)
    if price is None:
        raise NoPrice(
            f"The model {model!r} has no known price, so its cost cannot be capped. Check its name, or add "
            f'a ["{model}"] table with `input` and `output` (dollars per million tokens) '
            "to prices.toml in the data folder."
        )
    return price


def _operator_price(path: Path, model: str) -> Price | None:
    if not path.exists():
        return None
    try:
        table = tomllib.loads(path.read_text("utf-8-sig"), parse_float=Decimal).get(model)
        return None if table is None else Price(((0, Rates.model_validate(table)),))
    except ValidationError as error:
        problem = error.errors()[0]
        raise NoPrice(f"prices.toml, {model} {' '.join(map(str, problem['loc']))}: {problem['msg']}.") from None
    except ValueError as error:
        raise NoPrice(f"prices.toml cannot be read: {error}.") from None


def load_published_prices() -> "DataSnapshot":
    # Its tables take a quarter of a second to load, and most processes never price a call.
    from genai_prices.data_snapshot import get_snapshot

    return get_snapshot()


def _published_price(model: str) -> Price | None:
    from genai_prices.types import TieredPrices

    try:
        _, info = load_published_prices().find_provider_model(model, None, "anthropic", None)
    except LookupError:
        return None
    published = vars(info.get_prices(timezone.now()))
    tiered = {
        kind: rate if isinstance(rate, TieredPrices) else TieredPrices(rate, [])
        for kind in Rates.model_fields
        if (rate := published.get(f"{kind}_mtok")) is not None
    }

    def rate_past(start: int, rate: TieredPrices) -> Decimal:
        return next((tier.price for tier in reversed(rate.tiers) if tier.start <= start), rate.base)

    starts = sorted({0, *(tier.start for rate in tiered.values() for tier in rate.tiers)})
    return Price(
        tuple((start, Rates(**{kind: rate_past(start, rate) for kind, rate in tiered.items()})) for start in starts)
    )
