"""A Messages API that answers at once and bills the whole output limit. `python -m` runs it on a given port."""

import json
import sys

import uvloop
from aiohttp import web
from pydantic_core import from_json

# Nano-dollars per token, from the list price of claude-sonnet-5-5.
INPUT, OUTPUT = 2000, 10_000
BYTES_PER_TOKEN = 4
WORDS = ["word "] * 20
bill_nano = 0


async def messages(request):
    global bill_nano
    raw = await request.read()
    body = from_json(raw)
    usage = {"input_tokens": len(raw) // BYTES_PER_TOKEN, "output_tokens": body["max_tokens"]}
    bill_nano += usage["input_tokens"] * INPUT + usage["output_tokens"] * OUTPUT
    message = {"id": "msg_1", "type": "message", "role": "assistant", "model": body["model"], "usage": usage}
    if not body.get("stream"):
        content = [{"type": "text", "text": "".join(WORDS)}]
        return web.json_response({**message, "content": content, "stop_reason": "end_turn", "stop_sequence": None})
    events = [
        {"type": "message_start", "message": {**message, "content": [], "usage": {**usage, "output_tokens": 1}}},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        *({"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": each}} for each in WORDS),
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": usage},
        {"type": "message_stop"},
    ]
    stream = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)
    return web.Response(text=stream, content_type="text/event-stream")


async def count_tokens(request):
    return web.json_response({"input_tokens": len(await request.read()) // BYTES_PER_TOKEN})


async def bill(request):
    return web.json_response(bill_nano)


if __name__ == "__main__":
    app = web.Application(client_max_size=10**7)
    app.router.add_post("/v1/messages", messages)
    app.router.add_post("/v1/messages/count_tokens", count_tokens)
    app.router.add_get("/bill", bill)
    web.run_app(app, host="127.0.0.1", port=int(sys.argv[1]), print=None, access_log=None, loop=uvloop.new_event_loop())
