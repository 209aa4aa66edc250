"""A stand-in for Anthropic's Messages API: it checks requests as the real one does, and keeps its own bill."""

import itertools
import json
import threading
import time
from collections import defaultdict, deque
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler

from tests.twins.server import LoopbackServer

KEY = "sk-ant-made-up-0123456789abcdef"
BYTES_PER_TOKEN = 4


@dataclass
class Reply:
    text: str = ""
    calls: list = field(default_factory=list)
    stop_reason: str | None = None
    usage: dict = field(default_factory=dict)
    # The stream pauses on this before its final usage, or ends there if `cut`.
    gate: threading.Event | None = None
    cut: bool = False


@dataclass
class Raw:
    status: int
    body: bytes
    content_type: str = "application/json"


@dataclass
class Request:
    stage: str
    headers: dict
    body: dict
    at: float

    @property
    def last_said(self):
        """The text and tool results of the newest user message."""
        content = self.body["messages"][-1]["content"]
        return "\n".join(block.get("text") or block["content"] for block in content)


def call(name, **arguments):
    return Reply(calls=[(name, arguments)])


def command(text, **arguments):
    return call("run_command", command=text, **arguments)


def error(status, message):
    return Raw(status, json.dumps({"type": "error", "error": {"type": "api_error", "message": message}}).encode())


_DEFAULTS = {"screen": "SAFE", "plan": "Change the code, then test it.", "retrospective": "It went well."}


class AnthropicTwin(LoopbackServer):
    def __init__(self):
        super().__init__(_Handler)
        self.key = KEY
        self.counts_tokens = True
        self.requests = []
        self.billed = []
        self.default = lambda request: Reply(_DEFAULTS.get(request.stage, "Done."))
        self._scripts = defaultdict(deque)
        self._ids = itertools.count()

    def script(self, stage, *replies):
        """Each is a Reply, a Raw response or plain text. When they run out, the model ends its turn."""
        self._scripts[stage].extend(Reply(each) if isinstance(each, str) else each for each in replies)

    def seen(self, stage):
        return [request for request in self.requests if request.stage == stage]

    def answer(self, request):
        self.requests.append(request)
        script = self._scripts[request.stage]
        return script.popleft() if script else self.default(request)

    def message(self, reply, request, size):
        content = [{"type": "text", "text": reply.text}] if reply.text else []
        for name, arguments in reply.calls:
            content.append({"type": "tool_use", "id": f"toolu_{next(self._ids)}", "name": name, "input": arguments})
        usage = {"input_tokens": size // BYTES_PER_TOKEN, "output_tokens": 20, **reply.usage}
        usage["output_tokens"] = min(usage["output_tokens"], request.body["max_tokens"])
        self.billed.append((request.body["model"], usage))
        return {
            "id": f"msg_{next(self._ids)}",
            "type": "message",
            "role": "assistant",
            "model": request.body["model"],
            "content": content,
            "stop_reason": reply.stop_reason or ("tool_use" if reply.calls else "end_turn"),
            "usage": usage,
        }


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        twin = self.server
        raw = self.rfile.read(int(self.headers["content-length"]))
        body = json.loads(raw)
        if self.headers["x-api-key"] != twin.key:
            return self._send(error(401, f"invalid x-api-key {self.headers['x-api-key']}"))
        if self.path == "/v1/messages/count_tokens" and twin.counts_tokens:
            return self._send(Raw(200, json.dumps({"input_tokens": len(raw) // BYTES_PER_TOKEN}).encode()))
        if self.path != "/v1/messages":
            return self._send(error(404, "Not found"))
        if fault := _fault_in(body):
            return self._send(error(400, fault))
        request = Request(self.headers["x-shiftboss-stage"], dict(self.headers), body, time.monotonic())
        reply = twin.answer(request)
        if isinstance(reply, Raw):
            return self._send(reply)
        message = twin.message(reply, request, len(raw))
        if not body.get("stream"):
            return self._send(Raw(200, json.dumps(message).encode()))
        return self._stream(message, reply)

    def _send(self, raw):
        self.send_response(raw.status)
        self.send_header("content-type", raw.content_type)
        self.send_header("content-length", str(len(raw.body)))
        self.end_headers()
        self.wfile.write(raw.body)

    def _stream(self, message, reply):
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        start = {**message, "content": [], "stop_reason": None, "usage": {**message["usage"], "output_tokens": 1}}
        self._event("message_start", message=start)
        for index, block in enumerate(message["content"]):
            if block["type"] == "text":
                empty, kind, key, whole = {"text": ""}, "text_delta", "text", block["text"]
            else:
                arguments = block["input"]
                whole = arguments.decode() if isinstance(arguments, bytes) else json.dumps(arguments)
                empty, kind, key = {"input": {}}, "input_json_delta", "partial_json"
            self._event("content_block_start", index=index, content_block=block | empty)
            for half in (whole[: len(whole) // 2], whole[len(whole) // 2 :]):
                self._event("content_block_delta", index=index, delta={"type": kind, key: half})
            self._event("content_block_stop", index=index)
        if reply.gate:
            reply.gate.wait(60)
        if not reply.cut:
            final = {"output_tokens": message["usage"]["output_tokens"], "input_tokens": None}
            self._event("message_delta", delta={"stop_reason": message["stop_reason"]}, usage=final)
            self._event("message_stop")

    def _event(self, name, **data):
        self.wfile.write(f"event: {name}\ndata: {json.dumps({'type': name, **data})}\n\n".encode())

    def log_message(self, *args):
        pass


def _fault_in(body):
    """The real API's rules for a conversation."""
    messages = body["messages"]
    if [message["role"] for message in messages] != ["user", "assistant"] * (len(messages) // 2) + ["user"]:
        return "roles must alternate, from user to user"
    if json.dumps(body).count('"cache_control": {') > 4:
        return "at most 4 blocks may have cache_control"
    open_calls = []
    for message in messages:
        blocks = [{"type": "text", "text": message["content"]}] if isinstance(message["content"], str) else None
        blocks = blocks or message["content"]
        if not blocks or any(block["type"] == "text" and not block["text"].strip() for block in blocks):
            return "content must not be empty"
        if any(block["type"] == "tool_use" and not isinstance(block["input"], dict) for block in blocks):
            return "tool_use.input must be an object"
        if [block.get("tool_use_id") for block in blocks[: len(open_calls)]] != open_calls:
            return "each tool_use needs its tool_result at the start of the next message"
        open_calls = [block["id"] for block in blocks if block["type"] == "tool_use"]
    return None
