"""The native agent: ask the model, run its tool calls, and journal each step before the next."""

import secrets
import time
from contextlib import closing, suppress
from typing import Any

from agents import prompts
from agents.policy.tiers import Tier
from agents.runners.native.conversation import Block, Conversation, text_of
from agents.runners.native.model import Model, Reply
from agents.runners.protocol import (
    Action,
    Approvals,
    Assignment,
    Done,
    Event,
    Failed,
    Journal,
    ModelAccess,
    Outcome,
    Parked,
    Workbench,
)
from agents.sandbox.client import SandboxDied
from agents.text import clip
from agents.tools import parse_call
from agents.tools.base import Tool, ToolError, ToolResult
from agents.tools.plans import SubmitPlan

_SHOWN_CHARACTERS = 8000
_TEXT_EVENT_SECONDS = 0.15


class NativeRunner:
    def run(self, assignment: Assignment, journal: Journal, model: ModelAccess, workbench: Workbench | None) -> Outcome:
        with closing(Model(model)) as client:
            return _Loop(assignment, journal, client, workbench).run()


class _Loop:
    def __init__(self, assignment: Assignment, journal: Journal, model: Model, workbench: Workbench | None) -> None:
        self.assignment = assignment
        self.journal = journal
        self.model = model
        self.workbench = workbench
        self.conversation = Conversation(journal)

    def run(self) -> Outcome:
        conversation = self.conversation
        if conversation.assignment != self.assignment.key:
            self._begin()
        while True:
            stop: Parked | Failed | None = None
            if conversation.held_result:
                stop = self._settle_hosts(*conversation.open_calls[0], conversation.held_result)
            elif conversation.open_calls:
                stop = self._answer_call(*conversation.open_calls[0])
            elif conversation.awaits_model:
                stop = self._ask_model()
            elif conversation.stop_reason == "max_tokens":
                conversation.add("prompt", assignment=self.assignment.key, text=prompts.render("cut_off"))
            else:
                return Done(conversation.texts, self._submitted_plan())
            if stop:
                return stop

    def _begin(self) -> None:
        if not self.conversation.length:
            self.conversation.add("system", text=self.assignment.system)
        while self.conversation.open_calls:
            self.conversation.add("result", text="The run was stopped before this call finished.", failed=True)
        self.conversation.add("prompt", assignment=self.assignment.key, text=self.assignment.prompt)

    def _ask_model(self) -> Parked | Failed | None:
        stream = _TextStream(self.journal)
        reply = self.model.ask(self.assignment, self.conversation, stream.add)
        if not isinstance(reply, Reply):
            return reply
        if reply.stop_reason in ("refusal", "model_context_window_exceeded"):
            return Failed("error", f"The model stopped ({reply.stop_reason}). Reword the task, or split it.")
        said = {"id": stream.id, "text": text_of(reply.content), "model": self.assignment.model}
        self.conversation.add("reply", Event("message", said), content=reply.content, stop_reason=reply.stop_reason)
        return None

    def _answer_call(self, key: str, block: Block) -> Parked | None:
        shown = {"id": key, "tool": block["name"][:100], "subject": ""}
        try:
            if self.conversation.stop_reason == "max_tokens":
                raise ToolError(prompts.render("cut_off"))
            call = parse_call(self.assignment.tools, block["name"], block["input"])
            shown |= {"tool": call.name, "subject": clip(call.subject, _SHOWN_CHARACTERS)}
            result = self._perform(key, call, shown)
        except ToolError as error:
            result = ToolResult(str(error), failed=True)
        if isinstance(result, Parked):
            return result
        outcome = {"output": clip(result.text, _SHOWN_CHARACTERS), "diff": clip(result.diff, _SHOWN_CHARACTERS)}
        event = Event("tool_result", {**shown, **outcome, "failed": result.failed})
        said = {"text": result.text or "[Empty]", "failed": result.failed}
        if result.refused_hosts:
            self.conversation.add("ran", event, **said, hosts=list(result.refused_hosts))
        else:
            self.conversation.add("result", event, **said)
        return None

    def _perform(self, key: str, call: Tool, shown: dict[str, Any]) -> ToolResult | Parked:
        if self.conversation.next_call_started:
            raise ToolError(prompts.render("interrupted"))
        if call.writes and self.assignment.read_only:
            raise ToolError("The workspace is read-only in this stage.")
        verdict = self._approvals.judge(call)
        shown["tier"] = verdict.tier.label
        if verdict.tier == Tier.DENIED:
            raise ToolError(f"Refused: {verdict.reason}")
        if self.assignment.read_only and (risks := verdict.built_in_risks):
            raise ToolError(f"Refused, since this stage only reads: {risks[0].reason}")
        action = Action(key, call, verdict)
        try:
            decision = self._approvals.decision(action)
            if decision is None:
                return Parked("approval", verdict.reason, action)
            if not decision.approved:
                raise ToolError(prompts.render("rejected", decision=decision))
            self.conversation.add("started", Event("tool_call", shown))
            return self._approvals.carry_out(action)
        except OSError as error:
            raise ToolError(f"{call.name} failed: {error.strerror}.") from None
        except SandboxDied as error:
            raise ToolError(f"The sandbox ended during this call ({error}). Its files are kept.") from None

    def _settle_hosts(self, key: str, block: Block, held: dict[str, Any]) -> Parked | None:
        call = parse_call(self.assignment.tools, block["name"], block["input"])
        verdict = self._approvals.judge_hosts(held["hosts"])
        action = Action(f"{key}/hosts", call, verdict, is_about_hosts=True)
        decision = self._approvals.decision(action)
        if decision is None:
            return Parked("approval", verdict.reason, action)
        note = prompts.render("hosts_decided", decision=decision) if decision.by else ""
        if verdict.tier == Tier.DENIED:
            note += f"\nRefused: {verdict.reason}"
        self.conversation.add("result", text=f"{held['text']}\n{note.strip()}".strip(), failed=held["failed"])
        return None

    @property
    def _approvals(self) -> Approvals:
        assert self.workbench, "an assignment with tools comes with a workbench"
        return self.workbench.approvals

    def _submitted_plan(self) -> SubmitPlan | None:
        for block in reversed(self.conversation.successful_calls):
            with suppress(ToolError):
                call = parse_call([SubmitPlan], block["name"], block["input"])
                assert isinstance(call, SubmitPlan)
                return call
        return None


class _TextStream:
    """Batches a reply's text into a few events a second. The `message` event that follows has all of it."""

    def __init__(self, journal: Journal) -> None:
        self.id = secrets.token_hex(6)
        self._journal = journal
        self._unsent = ""
        self._sent_at = 0.0

    def add(self, text: str) -> None:
        self._unsent += text
        if self._unsent and time.monotonic() - self._sent_at >= _TEXT_EVENT_SECONDS:
            self._journal.announce(Event("text", {"id": self.id, "text": self._unsent}))
            self._unsent, self._sent_at = "", time.monotonic()
