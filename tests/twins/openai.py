"""A stand-in for OpenAI's Responses API. Its replies are checked against the SDK's own types."""

import json
from collections import deque

from openai.types.responses import Response

from tests.twins.anthropic import BYTES_PER_TOKEN, Reply
from tests.twins.server import LoopbackServer, ProviderHandler, Raw

KEY = "sk-proj-made-up-0123456789abcdef"


def error(status, message, code=None):
    return Raw(status, json.dumps({"error": {"message": message, "type": "error", "code": code}}).encode())


class OpenAITwin(LoopbackServer):
    def __init__(self):
        super().__init__(_Handler)
        self.key = KEY
        self.requests = []
        # Each is a Reply or a Raw response.
        self.script = deque()


class _Handler(ProviderHandler):
    def do_GET(self):
        if self.headers["authorization"] != f"Bearer {self.server.key}":
            return self.send_raw(error(401, "Incorrect API key provided.", "invalid_api_key"))
        if self.path != "/v1/models":
            return self.send_raw(error(404, "Not found"))
        models = {"object": "list", "data": [{"id": "gpt-6-luna", "object": "model"}]}
        return self.send_raw(Raw(200, json.dumps(models).encode()))

    def do_POST(self):
        twin = self.server
        raw = self.rfile.read(int(self.headers["content-length"]))
        body, tokens = json.loads(raw), len(raw) // BYTES_PER_TOKEN
        if self.headers["authorization"] != f"Bearer {twin.key}":
            return self.send_raw(error(401, "Incorrect API key provided.", "invalid_api_key"))
        if self.path == "/v1/responses/input_tokens":
            return self.send_raw(
                Raw(200, json.dumps({"object": "response.input_tokens", "input_tokens": tokens}).encode())
            )
        if self.path != "/v1/responses":
            return self.send_raw(error(404, "Not found"))
        twin.requests.append((dict(self.headers), body))
        reply = twin.script.popleft() if twin.script else Reply("Done.")
        if isinstance(reply, Raw):
            return self.send_raw(reply)
        response = _response(body, reply, tokens)
        if not body.get("stream"):
            return self.send_raw(Raw(200, json.dumps(response).encode()))
        return self._stream(response, reply)

    def _stream(self, response, reply):
        self.begin_stream()
        (item,) = response["output"]
        where = {"item_id": item["id"], "output_index": 0, "content_index": 0}
        self.send_event("response.created", response=response | {"status": "in_progress", "output": [], "usage": None})
        self.send_event("response.output_item.added", output_index=0, item=item | {"content": []})
        self.send_event("response.content_part.added", part=item["content"][0] | {"text": ""}, **where)
        self.send_event("response.output_text.delta", delta=reply.text, logprobs=[], **where)
        if not reply.cut:
            self.send_event("response.output_item.done", output_index=0, item=item)
            self.send_event(f"response.{response['status']}", response=response)


def _response(body, reply, input_tokens):
    wanted = {
        "input_tokens": input_tokens,
        "output_tokens": 20,
        "cached_tokens": 0,
        "cache_write_tokens": 0,
    } | reply.usage
    output_tokens = min(wanted["output_tokens"], body.get("max_output_tokens") or 128_000)
    text = {"type": "output_text", "text": reply.text, "annotations": []}
    response = {
        "id": "resp_1",
        "object": "response",
        "created_at": 1,
        "model": body["model"],
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "status": "completed" if output_tokens == wanted["output_tokens"] else "incomplete",
        "output": [{"id": "msg_1", "type": "message", "role": "assistant", "status": "completed", "content": [text]}],
        "usage": {
            "input_tokens": wanted["input_tokens"],
            "input_tokens_details": {kind: wanted[kind] for kind in ("cached_tokens", "cache_write_tokens")},
            "output_tokens": output_tokens,
            "output_tokens_details": {"reasoning_tokens": output_tokens // 2},
            "total_tokens": wanted["input_tokens"] + output_tokens,
        },
    }
    Response.model_validate(response)
    return response
