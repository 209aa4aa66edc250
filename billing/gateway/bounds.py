"""The most that a Messages request can cost, and the features for which nobody can say."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from billing.ledger import WorstCase
from billing.prices import Price, Usage
from billing.refusals import CallRefused, Code

MIN_OUTPUT_TOKENS = 1024

# A token is at least one byte. The provider adds a preamble of its own when there are tools,
# and prices an image by its pixels, which a small file can have many of.
_TOOL_PREAMBLE_TOKENS = 1000
_IMAGE_TOKENS = 8000
_COUNT_MARGIN = 1.05
_COUNT_MARGIN_TOKENS = 50

_PROMPT_FIELDS = {"cache_control", "messages", "model", "output_config", "system", "thinking", "tool_choice", "tools"}
_BOUNDED_FIELDS = _PROMPT_FIELDS | {
    *("max_tokens", "metadata", "service_tier", "stop_sequences", "stream", "temperature", "top_k", "top_p")
}
_BOUNDED_BLOCKS = {"text", "image", "tool_use", "tool_result", "thinking", "redacted_thinking"}


@dataclass(frozen=True)
class MessagesRequest:
    body: dict[str, Any]
    prompt_token_bound: int
    dearest_input: str
    min_output_tokens: int

    @property
    def model(self) -> str:
        return str(self.body["model"])

    def worst_case(self, price: Price, counted_tokens: int | None = None) -> WorstCase:
        tokens = self.prompt_token_bound
        if counted_tokens is not None:
            tokens = min(tokens, int(counted_tokens * _COUNT_MARGIN) + _COUNT_MARGIN_TOKENS)
        rates = price.rates(tokens)
        kind = max("input", "cache_read", self.dearest_input, key=lambda kind: getattr(rates, kind))
        return WorstCase(self.model, rates, Usage(**{kind: tokens}), self.body["max_tokens"], self.min_output_tokens)

    def for_counting(self) -> bytes:
        return json.dumps({key: self.body[key] for key in self.body.keys() & _PROMPT_FIELDS}).encode()

    def with_output_limit(self, tokens: int) -> bytes:
        # Always written anew: the provider must read the same request that was priced,
        # even if the client's bytes repeat a key.
        return json.dumps({**self.body, "max_tokens": tokens}, separators=(",", ":")).encode()


def read_request(raw: bytes) -> MessagesRequest:
    try:
        return _read(json.loads(raw), len(raw))
    except (AttributeError, KeyError, RecursionError, TypeError, ValueError):
        raise CallRefused(
            Code.BAD_REQUEST, "This is not a Messages request: it needs `model`, `messages` and `max_tokens`."
        ) from None


def _read(body: dict[str, Any], size_bytes: int) -> MessagesRequest:
    max_tokens = body["max_tokens"]
    if type(max_tokens) is not int or max_tokens < 1 or not 0 < len(body["model"].strip()) <= 200:
        raise ValueError
    tools = body.get("tools") or []
    blocks = [*_blocks(body.get("system")), *(b for turn in body["messages"] for b in _blocks(turn["content"]))]
    images = [block for block in blocks if block["type"] == "image"]
    unbounded = [
        *(f"the field `{field}`" for field in body.keys() - _BOUNDED_FIELDS),
        *(f"the provider's tool `{tool['type']}`" for tool in tools if tool.get("type") not in (None, "custom")),
        *(f"`{block['type']}` content" for block in blocks if block["type"] not in _BOUNDED_BLOCKS),
        *("an image that is not inline" for image in images if image["source"]["type"] != "base64"),
    ]
    if unbounded:
        raise CallRefused(Code.UNBOUNDED, f"The cost of {unbounded[0]} has no bound, so it is not forwarded.")

    cache_marks = [part["cache_control"] for part in (body, *tools, *blocks) if part.get("cache_control")]
    if any(mark.get("ttl", "5m") != "5m" for mark in cache_marks):
        dearest = "cache_write_1h"
    else:
        dearest = "cache_write" if cache_marks else "input"
    # The provider refuses an output limit that leaves no room after the thinking budget.
    thinking_tokens = int((body.get("thinking") or {}).get("budget_tokens", 0))
    return MessagesRequest(
        body,
        prompt_token_bound=size_bytes + bool(tools) * _TOOL_PREAMBLE_TOKENS + len(images) * _IMAGE_TOKENS,
        dearest_input=dearest,
        min_output_tokens=min(max_tokens, max(MIN_OUTPUT_TOKENS, thinking_tokens + 1)),
    )


def _blocks(content: Any) -> Iterator[dict[str, Any]]:
    if content is not None and not isinstance(content, str):
        for block in content:
            yield block
            if block["type"] == "tool_result":
                yield from _blocks(block.get("content"))
