"""The proof of work: what changed, why, and what the commands really said."""

from collections.abc import Iterator
from textwrap import indent

from agents.text import clip
from runs.stages.checks import Check, latest_checks
from runs.stages.context import RunContext

_MAX_NAMED_TESTS = 20


def write_proof(context: RunContext) -> str:
    checks = latest_checks(context)
    sections = {
        "What": clip(context.artifact("summary"), 4000) or "The agent left no summary.",
        "Why": indent(clip(context.run.task, 2000), "> ", lambda line: True),
        "Checks": "\n\n".join(paragraph for check in checks for paragraph in _report(check)),
    }
    if not any(check.kind == "test" for check in checks):
        sections["Checks"] = f"No test command covers this change: it is untested.\n\n{sections['Checks']}".strip()
    return "\n\n".join(f"## {heading}\n\n{text}" for heading, text in sections.items())


def _report(check: Check) -> Iterator[str]:
    outcome = "passed" if check.passed else "FAILED"
    yield f"**{check.kind.capitalize()} {outcome}** in {check.where}: {check.verdict}, {check.seconds} s."
    yield indent(f"$ {check.command}\n{clip(check.digest, 2000)}".strip(), "    ")
    if check.flaky:
        yield "It failed once and passed when run again, so it is flaky."
    if check.on_base:
        yield f"On the base branch it {check.on_base}{', which the settings accept' if check.accepted else ''}."
    lines = (
        f"{'also on the base' if name in check.failed_on_base_too else 'new'}: {name}"
        for name in check.failed_tests[:_MAX_NAMED_TESTS]
    )
    if listed := "\n".join(lines):
        yield indent(listed, "    ")
