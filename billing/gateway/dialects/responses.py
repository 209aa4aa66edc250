"""OpenAI's Responses API."""

from collections.abc import Iterator

from billing.gateway.dialects.base import Dialect, Features, Json, other_value, refuse_any, unknown_fields
from billing.gateway.meter import Meter, counts
from billing.prices import Usage
from controlplane.credentials.models import Provider

_PREAMBLE_TOKENS = 1000
# The cheapest models count an image dearest: up to about 48,000 tokens.
_IMAGE_TOKENS = 50_000

_PROMPT_FIELDS = {
    *("input", "instructions", "model", "parallel_tool_calls", "reasoning", "text", "tool_choice", "tools"),
    "truncation",
}
_FIELDS = _PROMPT_FIELDS | {
    *("background", "client_metadata", "include", "max_output_tokens", "metadata", "prompt_cache_key"),
    *("prompt_cache_options", "prompt_cache_retention", "safety_identifier", "service_tier", "store", "stream"),
    *("stream_options", "temperature", "top_logprobs", "top_p", "user"),
}
# The client runs these itself. The provider's own tools have fees, and feed the model text that no request shows.
_CLIENT_TOOLS = {"function", "custom", "local_shell", "apply_patch"}
_ITEMS = {
    *("message", "reasoning", "additional_tools", "tool_search_call", "tool_search_output"),
    *(
        f"{tool}_call{end}"
        for tool in ("function", "custom_tool", "local_shell", "apply_patch")
        for end in ("", "_output")
    ),
}
_PARTS = {"input_text", "output_text", "reasoning_text", "refusal", "input_image"}


def _features(body: Json) -> Features:
    items = [] if isinstance(body["input"], str) else body["input"]
    parts = [part for item in items for field in ("content", "output") for part in _listed(item, field)]
    tools = [tool for holder in (body, *items) for tool in _tools(holder)]
    refuse_any(_unbounded(body, items, parts, tools))
    images = sum(part["type"] == "input_image" for part in parts)
    # It adds a preamble of its own, and writes to the cache unasked.
    return Features(_PREAMBLE_TOKENS + images * _IMAGE_TOKENS, ("input", "cache_read", "cache_write"))


def _unbounded(body: Json, items: list[Json], parts: list[Json], tools: list[Json]) -> Iterator[str]:
    yield from unknown_fields(body, _FIELDS)
    yield from other_value(body, "background", False)
    yield from other_value(body, "service_tier", "auto", "default", "flex")
    reasoning = body.get("reasoning") or {}
    yield from unknown_fields(reasoning, {"context", "effort", "generate_summary", "mode", "summary"})
    yield from other_value(reasoning, "mode", "standard")
    for cached in (body.get("prompt_cache_options"), *(part.get("prompt_cache_breakpoint") for part in parts)):
        yield from other_value(cached or {}, "ttl", "30m")
    for tool in tools:
        if tool["type"] not in _CLIENT_TOOLS and (tool["type"], tool.get("execution")) != ("tool_search", "client"):
            yield f"the provider's tool `{tool['type']}`"
    for item in items:
        kind = item.get("type") or ("message" if "role" in item else "item_reference")
        if kind not in _ITEMS:
            yield f"a `{kind}` item"
        elif kind == "reasoning" and item.get("id") and not item.get("encrypted_content"):
            yield "reasoning that the provider has stored"
    for part in parts:
        if part["type"] not in _PARTS:
            yield f"`{part['type']}` content"
        elif part["type"] == "input_image" and (part.get("file_id") or not part["image_url"].startswith("data:")):
            yield "an image that is not inline"


def _listed(item: Json, field: str) -> list[Json]:
    value = item.get(field)
    return [] if value is None or isinstance(value, str) else value


def _tools(holder: Json) -> Iterator[Json]:
    for tool in holder.get("tools") or []:
        yield from _tools(tool) if tool["type"] == "namespace" else [tool]


class _Meter(Meter):
    opening_events = frozenset({"response.created", "response.queued", "response.in_progress", "keepalive"})
    failing_events = frozenset({"error", "response.failed"})

    def _read_event(self, event: Json) -> None:
        if event["type"] in ("response.completed", "response.incomplete", "response.failed"):
            self._update(event["response"]["usage"])
            self._final = True

    def _usage(self, figures: Json) -> Usage:
        cached = figures.get("input_tokens_details", {})
        prompt, output, read, written = counts(
            figures["input_tokens"],
            figures["output_tokens"],
            cached.get("cached_tokens") or 0,
            cached.get("cache_write_tokens") or 0,
        )
        # Unlike Anthropic's, its input includes what was read from and written to the cache.
        return Usage(counts(prompt - read - written)[0], output, read, written)


RESPONSES = Dialect(
    name="Responses",
    provider=Provider.OPENAI,
    path="/v1/responses",
    count_path="/v1/responses/input_tokens",
    output_field="max_output_tokens",
    default_output_tokens=32_000,
    prompt_fields=_PROMPT_FIELDS,
    client_headers=("x-openai-internal-codex-responses-lite",),
    features=_features,
    new_meter=_Meter,
)
