"""Checks the repositories out, and installs their dependencies in the sandbox."""

import itertools
import re

from django.utils.text import slugify

from controlplane.errors import Refused
from runs.models import Mode, Run, Status
from runs.outcomes import End
from runs.repositories.config import FILE
from runs.stages.checks import run_check
from runs.stages.context import RunContext
from runs.workspaces.mirror import Mirror
from runs.workspaces.run_workspace import run_ref
from runs.workspaces.sandboxes import sandbox_problem

_SLUG_CHARACTERS = 40


def perform(context: RunContext) -> None:
    if problem := sandbox_problem():
        raise Refused(problem)
    context.once("fetch", bool, lambda: _fetch(context))
    warnings = context.once("checkout", list[str], lambda: context.workspace.populate(context.run.branch))
    for checkout in context.workspace.checkouts:
        base = checkout.base
        context.notice(
            f"base/{checkout.name}", f"Checked out {checkout.name} from `{base.branch}` at `{base.sha[:10]}`."
        )
        if checkout.config.has_allow_rules:
            ignored = (
                f"The allow rules in {checkout.name}/{FILE} are ignored: a repository can only tighten the policy."
            )
            context.notice(f"allow/{checkout.name}", ignored, level="warning")
    for number, warning in enumerate(warnings):
        context.notice(f"checkout/{number}", warning, level="warning")
    if context.run.mode != Mode.CODE:
        return
    for checkout in context.workspace.checkouts:
        # A monorepo's paths are set up later, and only if the change touches them.
        for command in checkout.config.commands("setup"):
            if command.part.path:
                continue
            check = run_check(context, checkout, command, "install")
            if check.passed:
                continue
            cause = f"The set-up command of {checkout.name}, `{check.command}`, failed: {check.verdict}. {check.advice}"
            if check.blocks:
                raise End(Status.FAILED, "setup", f"{cause.strip()} Read its log, fix it, and retry.")
            guess = "It was only a guess, so the run goes on. You can give the right one in the repository's settings."
            context.notice(f"guess/{checkout.name}", f"{cause.strip()} {guess}", level="warning")


def _fetch(context: RunContext) -> bool:
    rows = list(context.run.checkouts.select_related("repository__secret"))
    context.lease.check()
    taken: set[str] = set()
    for row in rows:
        mirror = Mirror(row.repository)
        base = mirror.update()
        mirror.pin(run_ref(row.run_id, "base"), base.sha)
        row.default_branch, row.base_branch, row.base_sha = base.default_branch, base.branch, base.sha
        taken.update(mirror.branches())
    title = context.masked(context.run.title)
    with context.lease.writing() as run:
        for row in rows:
            row.save()
        run.branch = _branch_name(run, title, taken)
    return True


def _branch_name(run: Run, title: str, taken: set[str]) -> str:
    """Another installation, or an earlier data folder, may have used this run's number on the same remote."""
    slug = slugify(re.sub(r"[./:]", " ", title))
    if len(slug) > _SLUG_CHARACTERS:
        slug = slug[: _SLUG_CHARACTERS + 1].rsplit("-", 1)[0][:_SLUG_CHARACTERS]
    prefix = "shiftboss-" if "shiftboss" in taken else "shiftboss/"  # A branch cannot also be a folder of branches.
    name = f"{prefix}{run.pk}-{slug or 'task'}"
    names = itertools.chain([name], (f"{name}-{number}" for number in itertools.count(2)))
    return next(name for name in names if name not in taken)
