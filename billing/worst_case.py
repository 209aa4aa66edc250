"""The most that a call can cost."""

from dataclasses import dataclass

from billing.prices import NANO_PER_RATE_UNIT, Price, Usage


@dataclass(frozen=True)
class Demand:
    """What a request can use at most."""

    model: str
    prompt_tokens: int
    # The fields of Usage that its prompt can be charged under.
    prompt_kinds: tuple[str, ...]
    max_output_tokens: int
    # With less than this, the call is not worth making.
    min_output_tokens: int


class WorstCase:
    def __init__(self, demand: Demand, price: Price) -> None:
        self.demand = demand
        self.rates = price.dearest_rates(demand.prompt_tokens)
        self._dearest_kind = max(demand.prompt_kinds, key=lambda kind: getattr(self.rates, kind))
        self._prompt_nano = self.cost_nano(0)

    def usage(self, output_tokens: int) -> Usage:
        return Usage(output=output_tokens, **{self._dearest_kind: self.demand.prompt_tokens})

    def cost_nano(self, output_tokens: int) -> int:
        return self.rates.cost_nano(self.usage(output_tokens))

    def output_affordable(self, room_nano: int) -> int:
        """How many of the wanted output tokens this much money covers; negative if not even the input."""
        left = room_nano - self._prompt_nano
        if left < 0:
            return -1
        if self.rates.output == 0:
            return self.demand.max_output_tokens
        return min(self.demand.max_output_tokens, int(left // (self.rates.output * NANO_PER_RATE_UNIT)))
