"""The demo's one stand-in: a scripted model that speaks the Messages API over HTTP."""

import asyncio
import json
import re
import secrets
from collections.abc import Iterator
from typing import Any

from controlplane.asgi_io import Receive, Scope, Send, header, read_body, send_head, send_json
from runs.demo.script import Turn, next_turn

_BYTES_PER_TOKEN = 4
_SECONDS_PER_WORD = 0.02


async def application(scope: Scope, receive: Receive, send: Send) -> None:
    raw = await read_body(scope, receive, 10_000_000)
    input_tokens = len(raw) // _BYTES_PER_TOKEN
    if scope["path"] == "/v1/messages/count_tokens":
        await send_json(send, 200, {"input_tokens": input_tokens})
        return
    if (scope["method"], scope["path"]) != ("POST", "/v1/messages"):
        await send_json(send, 404, {"type": "error", "error": {"type": "not_found_error", "message": "Not found"}})
        return
    request = json.loads(raw)
    turn = next_turn(header(scope, "x-shiftboss-stage"), request["messages"])
    await send_head(send, 200, [("content-type", "text/event-stream")])
    for event in _events(turn, request, input_tokens):
        frame = f"event: {event['type']}\ndata: {json.dumps(event)}\n\n"
        await send({"type": "http.response.body", "body": frame.encode(), "more_body": True})
        await asyncio.sleep(_SECONDS_PER_WORD)
    await send({"type": "http.response.body"})


def _events(turn: Turn, request: dict[str, Any], input_tokens: int) -> Iterator[dict[str, Any]]:
    message = {"id": f"msg_{secrets.token_hex(8)}", "type": "message", "role": "assistant", "content": []}
    usage = {"input_tokens": input_tokens, "output_tokens": 1}
    yield {"type": "message_start", "message": {**message, "model": request["model"], "usage": usage}}
    words = [{"type": "text_delta", "text": word} for word in re.findall(r"\s*\S+", turn["text"])]
    blocks: list[tuple[dict[str, Any], list[dict[str, Any]]]] = [({"type": "text", "text": ""}, words)]
    for call in turn.get("calls", []):
        start = {"type": "tool_use", "id": f"toolu_{secrets.token_hex(8)}", "name": call["name"], "input": {}}
        blocks.append((start, [{"type": "input_json_delta", "partial_json": json.dumps(call["input"])}]))
    for index, (start, deltas) in enumerate(blocks):
        yield {"type": "content_block_start", "index": index, "content_block": start}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}
    yield {
        "type": "message_delta",
        "delta": {"stop_reason": "tool_use" if "calls" in turn else "end_turn"},
        "usage": {"output_tokens": min(len(json.dumps(turn)) // _BYTES_PER_TOKEN, request["max_tokens"])},
    }
    yield {"type": "message_stop"}
