"""The host's own look at what is about to be pushed. It reads the mirror, so how a file was changed does not matter."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import PurePosixPath

from agents.policy import leaks
from agents.policy.classify import Policy
from agents.policy.custom import Effect
from agents.policy.files import Layout
from agents.policy.tiers import Finding, Tier
from runs.approvals.changes import MAX_SCANNED_BYTES, Change, added_lines, is_in_base, paths_in_any_commit
from runs.approvals.consents import Consent, Consents
from runs.approvals.diffs import card_diff
from runs.approvals.questions import digest
from runs.workspaces.checkout import Checkout

# How many files the work may change that the plan does not name: this, or twice the number that it does.
UNPLANNED_FILES = 10

_MAX_LEAKS = 50
# A file's name, or a folder's with its slash where no file follows.
_NAME = re.compile(r"[\w.@+-]+(?:/(?!\.?\w))?")


@dataclass
class Review:
    findings: list[Finding] = field(default_factory=list)
    # What a yes to these findings would cover.
    consent: Consent = field(default_factory=Consent)

    def __add__(self, other: "Review") -> "Review":
        return Review(self.findings + other.findings, self.consent + other.consent)


@dataclass(frozen=True)
class Reviewer:
    policy: Policy
    consents: Consents
    planned: Sequence[str]
    # The approved plan, and what people have asked for since.
    plan: str
    stored_secrets: Sequence[str] = field(repr=False)

    def paths(self, changes: Sequence[Change]) -> Review:
        review = Review()
        for change in changes:
            findings = [each for each in self.policy.about_changing(change.path) if each.tier >= Tier.HIGH]
            if findings and self.consents.cover_change(change.path, change.before, change.after):
                findings = [each for each in findings if each.tier == Tier.DENIED]
            if findings:
                review.findings += findings
                review.consent.edits.append((change.path, change.before, change.after))
        return review

    def denied_in_history(self, checkout: Checkout, old: str, new: str) -> list[Finding]:
        """An agent's own push also carries what a later commit took back."""
        findings = map(self.policy.about_changing, paths_in_any_commit(checkout, old, new))
        return [each for each in chain.from_iterable(findings) if each.tier == Tier.DENIED]

    def lost_folders(self, checkout: Checkout, new: str, changes: Sequence[Change]) -> Review:
        """Folders of the base that have lost several files, and have none left. A file that was moved is not lost."""
        added = [change for change in changes if not change.before]
        arrived = {change.after for change in added} | {posixpath.basename(change.path) for change in added}
        lost = Counter(
            str(folder)
            for change in changes
            if not change.after and not arrived & {change.before, posixpath.basename(change.path)}
            if not self.consents.given.covers_deleting(change.path)
            for folder in PurePosixPath(change.path).parents
        )
        if not lost:
            return Review()
        layout = self.policy.layout
        gone = layout.folders - Layout.of(layout.root, {checkout.name: checkout.mirror.files(new)}).folders
        topmost = sorted(each for each in gone if lost[each] > 1 and posixpath.dirname(each) not in gone)
        findings = [each for folder in topmost for each in self.policy.about_deleting(folder) if each.tier == Tier.HIGH]
        return Review(findings, Consent(deletions=[finding.path for finding in findings]))

    def growth(self, changes: Sequence[Change]) -> Review:
        allowing = [rule for rule in self.policy.rules if rule.effect == Effect.ALLOW]
        changes = [
            each for each in changes if not any(rule.covers_path(each.path, self.policy.layout) for rule in allowing)
        ]
        repositories = sorted({change.path.partition("/")[0] for change in changes})
        review = sum((beyond_plan(name, self.planned, self.consents) for name in repositories), Review())
        counted = self._counted(changes)
        names = {name.rstrip(".") for name in _NAME.findall(self.plan)} - {f"{name}/" for name in repositories}
        unnamed = sum(not names & {path.name, f"{path.parent.name}/"} for path in map(PurePosixPath, counted))
        if unnamed > max(UNPLANNED_FILES, 2 * (len(counted) - unnamed), self.consents.given.unplanned_files):
            reason = f"It changes {len(counted):,} files, and the approved plan does not name {unnamed:,} of them."
            review += Review([Finding(Tier.HIGH, "beyond-plan", reason)], Consent(unplanned_files=2 * unnamed))
        return review

    def secrets(self, checkout: Checkout, old: str, new: str, *, each_commit: bool = False) -> Review:
        added, is_all = added_lines(checkout, old, new, each_commit=each_commit)
        review = self.secrets_in(checkout, added)
        if not is_all:
            reason = f"Only the first {MAX_SCANNED_BYTES // 10**6} MB of its changes could be scanned for secrets."
            tree = checkout.mirror.resolve(f"{new}^{{tree}}")[0]
            review += self._unless_seen(Finding(Tier.HIGH, "secret", reason), tree)
        return review

    def secrets_in(self, checkout: Checkout, added: Mapping[str, Sequence[str]]) -> Review:
        review = Review()
        for path, leak in self._found_in(added, checkout):
            where = f"{checkout.name}/{path}"
            if leak.kind == leaks.STORED:
                review.findings.append(Finding(Tier.DENIED, "secret", f"{where} holds {leak.kind}.", where))
            else:
                reason = f"{where} holds what looks like {leak.kind}."
                review += self._unless_seen(Finding(Tier.HIGH, "secret", reason, where), leak.value)
        return review

    def diff(self, checkout: Checkout, old: str, new: str, review: Review) -> str:
        return self.masked(card_diff(checkout, old, new, {finding.path for finding in review.findings}))

    def masked(self, text: str) -> str:
        return leaks.masked(text, self.stored_secrets)

    def _counted(self, changes: Sequence[Change]) -> list[str]:
        """Not a file that was only moved, nor one whose deletion was approved."""
        arrived = {change.after for change in changes if not change.before}
        moved = {change.before for change in changes if not change.after and change.before in arrived}
        return [
            change.path
            for change in changes
            if (change.before and change.after) or (change.before or change.after) not in moved
            if change.after or not self.consents.given.covers_deleting(change.path)
        ]

    def _found_in(self, added: Mapping[str, Sequence[str]], checkout: Checkout) -> Iterator[tuple[str, leaks.Leak]]:
        seen: set[str] = set()
        for path, lines in added.items():
            for leak in leaks.find_leaks("\n".join(lines), self.stored_secrets):
                if leak.value not in seen and (len(seen) < _MAX_LEAKS or leak.kind == leaks.STORED):
                    seen.add(leak.value)
                    if len(seen) == _MAX_LEAKS or not is_in_base(checkout, leak.value):
                        yield path, leak

    def _unless_seen(self, finding: Finding, value: str) -> Review:
        is_seen = digest(value) in self.consents.given.leaks
        return Review() if is_seen else Review([finding], Consent(leaks=[digest(value)]))


def beyond_plan(repository: str, planned: Sequence[str], consents: Consents) -> Review:
    if repository in planned or repository in consents.given.repositories:
        return Review()
    reason = f"It changes the repository {repository}, which the approved plan leaves alone."
    return Review([Finding(Tier.HIGH, "beyond-plan", reason)], Consent(repositories=[repository]))
