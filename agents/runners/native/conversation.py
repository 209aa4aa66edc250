"""A conversation, rebuilt from its journal. Entries are only ever added, so each request extends the last.

| entry     | fields                                      |
|-----------|---------------------------------------------|
| `system`  | `text`                                      |
| `prompt`  | `text`, and the `assignment` that it opens  |
| `reply`   | `content` (raw blocks), `stop_reason`       |
| `started` | the next open call is about to take effect  |
| `ran`     | `text`, `failed`, `hosts`: its result waits |
| `result`  | `text`, `failed`: closes the next open call |
"""

import json
from contextlib import suppress
from typing import Any

from agents.runners.protocol import Event, Journal

Block = dict[str, Any]


class Conversation:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self.length = 0
        self.system = ""
        self.messages: list[dict[str, Any]] = []
        self.assignment: str | None = None
        # These three describe the current assignment.
        self.texts: list[str] = []
        self.successful_calls: list[Block] = []
        self.stop_reason: str | None = None
        # Calls are told apart by position, since nothing makes a model's own ids unique.
        self.open_calls: list[tuple[str, Block]] = []
        self.next_call_started = False
        # The next call's result, while the hosts that it was refused wait for a decision.
        self.held_result: dict[str, Any] | None = None
        self.awaits_model = False
        for entry in journal.entries():
            self._apply(entry)

    def add(self, kind: str, /, *events: Event, **fields: Any) -> None:
        entry = {"kind": kind, **fields}
        self._journal.append(entry, *events)
        self._apply(entry)

    def _apply(self, entry: dict[str, Any]) -> None:
        self.length += 1
        match entry["kind"]:
            case "system":
                self.system = entry["text"]
            case "prompt":
                if entry["assignment"] != self.assignment:
                    self.assignment, self.texts, self.successful_calls = entry["assignment"], [], []
                self._say("user", {"type": "text", "text": entry["text"]})
            case "reply":
                self._apply_reply(entry)
            case "started":
                self.next_call_started = True
            case "ran":
                self.held_result = entry
            case "result":
                _, call = self.open_calls.pop(0)
                self.next_call_started, self.held_result = False, None
                if not entry["failed"]:
                    self.successful_calls.append(call)
                result = {"tool_use_id": call["id"], "content": entry["text"], "is_error": entry["failed"]}
                self._say("user", {"type": "tool_result", **result})

    def _apply_reply(self, entry: dict[str, Any]) -> None:
        self.stop_reason = entry["stop_reason"]
        # The provider refuses empty text, and a reply that ends in thinking.
        blocks = [block for block in entry["content"] if block["type"] != "text" or block["text"].strip()]
        while blocks and blocks[-1]["type"] in ("thinking", "redacted_thinking"):
            blocks.pop()
        for position, block in enumerate(blocks):
            if block["type"] == "tool_use":
                self.open_calls.append((f"{self._journal.name}/{self.length}/{position}", block))
                block = {**block, "input": _as_object(block["input"])}
            self._say("assistant", block)
        if text := text_of(entry["content"]):
            self.texts.append(text)
        self.awaits_model = False

    def _say(self, role: str, block: Block) -> None:
        if not self.messages or self.messages[-1]["role"] != role:
            self.messages.append({"role": role, "content": []})
        self.messages[-1]["content"].append(block)
        self.awaits_model = role == "user"


def text_of(content: list[Block]) -> str:
    return "\n\n".join(block["text"] for block in content if block["type"] == "text").strip()


def _as_object(arguments: object) -> object:
    """The provider takes back only an object, whatever the model sent."""
    if isinstance(arguments, str):
        with suppress(ValueError):
            arguments = json.loads(arguments)
    return arguments if isinstance(arguments, dict) else {}
