"""The agent reads its own diff, as the host sees it, and fixes what it finds."""

from agents import prompts
from agents.text import clip
from runs.stages.context import RunContext

_MAX_DIFF_CHARACTERS = 40_000


def perform(context: RunContext) -> None:
    diffs = {each.name: diff for each in context.workspace.checkouts if (diff := context.artifact(f"diff/{each.name}"))}
    shown = {name: clip(diff, _MAX_DIFF_CHARACTERS // len(diffs)) for name, diff in diffs.items()}
    context.save("review", context.ask_agent("review", prompts.render("review", diffs=shown)).text)
