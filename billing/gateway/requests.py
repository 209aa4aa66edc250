"""A client's request: checked, bounded, and written anew for the provider."""

from pydantic_core import from_json, to_json

from billing.gateway.dialects.base import Dialect
from billing.refusals import CallRefused, Code
from billing.worst_case import Demand

MIN_OUTPUT_TOKENS = 1024
_MAX_OUTPUT_TOKENS = 10**7
# Role markers and the like, which a very short request has too few bytes to cover.
_FRAMING_TOKENS = 100
_COUNT_MARGIN = 1.05


class ModelRequest:
    def __init__(self, dialect: Dialect, raw: bytes, *, for_counting: bool = False) -> None:
        self.dialect = dialect
        try:
            self._body = from_json(raw, allow_inf_nan=False)
        except ValueError as error:
            raise CallRefused(Code.BAD_REQUEST, f"The request is not JSON: {error}.") from None
        try:
            limit = self._body.pop(dialect.output_field, None)
            self._model = self._body["model"].strip()
            self._features = dialect.features(self._body)
        except (AttributeError, KeyError, OverflowError, TypeError, ValueError):
            raise CallRefused(Code.BAD_REQUEST, f"This is not a request of the {dialect.name} API.") from None
        if limit is None:
            limit = 1 if for_counting else dialect.default_output_tokens
        if type(limit) is not int or not 0 < limit <= _MAX_OUTPUT_TOKENS:
            problem = f"`{dialect.output_field}` must be a whole number from 1 to {_MAX_OUTPUT_TOKENS}."
            raise CallRefused(Code.BAD_REQUEST, problem)
        self._output_limit: int = limit
        # The provider must read the same request that was priced, even if the client's bytes repeat a key.
        self._written = to_json(self._body)

    def demand(self, counted_tokens: int | None = None) -> Demand:
        tokens = len(self._written) + self._features.hidden_tokens  # A token is at least one byte.
        if counted_tokens is not None:
            tokens = min(tokens, int(counted_tokens * _COUNT_MARGIN))
        least = min(self._output_limit, max(MIN_OUTPUT_TOKENS, self._features.least_output_tokens))
        return Demand(self._model, tokens + _FRAMING_TOKENS, self._features.prompt_kinds, self._output_limit, least)

    def for_counting(self) -> bytes:
        return to_json({field: value for field, value in self._body.items() if field in self.dialect.prompt_fields})

    def with_output_limit(self, tokens: int) -> bytes:
        return b'%b,"%b":%d}' % (self._written[:-1], self.dialect.output_field.encode(), tokens)
