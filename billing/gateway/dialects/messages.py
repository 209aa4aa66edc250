"""Anthropic's Messages API."""

from collections.abc import Iterator
from typing import Any

from billing.gateway.dialects.base import Dialect, Features, Json, other_value, refuse_any, unknown_fields
from billing.gateway.meter import Meter, counts
from billing.prices import Usage
from controlplane.credentials.models import Provider

# The provider adds a preamble when there are tools or an output format,
# and prices an image by its pixels, which a small file can have many of.
_PREAMBLE_TOKENS = 1000
_IMAGE_TOKENS = 8000

_PROMPT_FIELDS = {
    *("cache_control", "context_management", "messages", "model", "output_config", "system", "thinking"),
    *("tool_choice", "tools"),
}
_FIELDS = _PROMPT_FIELDS | {
    *("max_tokens", "metadata", "service_tier", "speed", "stop_sequences", "stream", "temperature", "top_k", "top_p")
}
_TURN_FIELDS = {"role", "content", "output_config"}
_BLOCKS = {"text", "image", "tool_use", "tool_result", "thinking", "redacted_thinking"}


def _features(body: Json) -> Features:
    tools = body.get("tools") or []
    blocks = [*_blocks(body.get("system")), *(b for turn in body["messages"] for b in _blocks(turn["content"]))]
    refuse_any(_unbounded(body, tools, blocks))
    lifetimes = {mark.get("ttl") or "5m" for part in (body, *tools, *blocks) if (mark := part.get("cache_control"))}
    refuse_any(f"a cache lifetime of {lifetime}" for lifetime in lifetimes - {"5m", "1h"})
    writes = ("cache_write",) * bool(lifetimes) + ("cache_write_1h",) * ("1h" in lifetimes)
    images = sum(block["type"] == "image" for block in blocks)
    preambles = bool(tools) + bool((body.get("output_config") or {}).get("format"))
    return Features(
        hidden_tokens=preambles * _PREAMBLE_TOKENS + images * _IMAGE_TOKENS,
        prompt_kinds=("input", "cache_read", *writes),
        least_output_tokens=int((body.get("thinking") or {}).get("budget_tokens", 0)) + 1,
    )


def _unbounded(body: Json, tools: list[Json], blocks: list[Json]) -> Iterator[str]:
    yield from unknown_fields(body, _FIELDS)
    yield from other_value(body, "speed", "standard")
    for turn in body["messages"]:
        yield from unknown_fields(turn, _TURN_FIELDS)
    for edit in (body.get("context_management") or {}).get("edits") or []:
        if not edit["type"].startswith("clear_"):  # Compacting is a second, hidden call.
            yield f"the edit `{edit['type']}`"
    for tool in tools:
        if tool.get("type") not in (None, "custom"):
            yield f"the provider's tool `{tool['type']}`"
    for block in blocks:
        if block["type"] not in _BLOCKS:
            yield f"`{block['type']}` content"
        elif block["type"] == "image" and block["source"]["type"] != "base64":
            yield "an image that is not inline"


def _blocks(content: Any) -> Iterator[Json]:
    if content is not None and not isinstance(content, str):
        for block in content:
            yield block
            if block["type"] == "tool_result":
                yield from _blocks(block.get("content"))


class _Meter(Meter):
    opening_events = frozenset({"message_start", "ping"})

    def _read_event(self, event: Json) -> None:
        if event["type"] == "message_start":
            self._update(event["message"]["usage"])
        elif event["type"] == "message_delta":
            self._update(event["usage"])
            self._final = "output_tokens" in event["usage"]

    def _usage(self, figures: Json) -> Usage:
        fresh, output, read, written, written_1h = counts(
            figures["input_tokens"],
            figures["output_tokens"],
            figures.get("cache_read_input_tokens", 0),
            figures.get("cache_creation_input_tokens", 0),
            figures.get("cache_creation", {}).get("ephemeral_1h_input_tokens") or 0,
        )
        return Usage(fresh, output, read, max(written - written_1h, 0), written_1h)


MESSAGES = Dialect(
    name="Messages",
    provider=Provider.ANTHROPIC,
    path="/v1/messages",
    count_path="/v1/messages/count_tokens",
    output_field="max_tokens",
    default_output_tokens=None,
    prompt_fields=_PROMPT_FIELDS,
    client_headers=("anthropic-version", "anthropic-beta"),
    features=_features,
    new_meter=_Meter,
)
