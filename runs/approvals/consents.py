"""What a yes covers beyond the step that asked for it, so that nobody is asked the same thing twice."""

from dataclasses import dataclass

from pydantic import BaseModel

from agents.policy.tiers import Tier, Verdict
from runs.models import Approval, Run


class Consent(BaseModel):
    """Paths are from the workspace root."""

    # Each a path, and its blob before and after the change that was shown. An empty blob is no file.
    edits: list[tuple[str, str, str]] = []
    deletions: list[str] = []
    hosts: list[str] = []
    repositories: list[str] = []
    # How many files the work may change that the plan does not name.
    unplanned_files: int = 0
    # Digests of what looked like secrets.
    leaks: list[str] = []

    def __add__(self, other: "Consent") -> "Consent":
        return Consent(
            edits=self.edits + other.edits,
            deletions=self.deletions + other.deletions,
            hosts=self.hosts + other.hosts,
            repositories=self.repositories + other.repositories,
            unplanned_files=max(self.unplanned_files, other.unplanned_files),
            leaks=self.leaks + other.leaks,
        )

    def covers_deleting(self, path: str) -> bool:
        return any(f"{path}/".startswith(f"{deleted}/") for deleted in self.deletions)


class Standing(BaseModel):
    """What a yes for the rest of the run would cover. It is stored beside the fields of the consent."""

    # What counts as the same action. Empty if no such yes is on offer.
    same: str = ""
    rules: list[str] = []


@dataclass(frozen=True)
class Consents:
    """All that people have decided in one run."""

    given: Consent
    # These two are of this attempt: a retry or a follow-up may ask again. The first has who gave each.
    for_the_run: list[tuple[Standing, str]]
    rejected_hosts: set[str]

    @classmethod
    def of(cls, run: Run) -> "Consents":
        given, for_the_run, rejected_hosts = Consent(), [], set()
        actions = run.approvals.filter(kind=Approval.Kind.ACTION).select_related("decided_by").order_by("id")
        for approval in actions.defer("summary", "details"):
            consent = Consent.model_validate(approval.consent)
            if approval.status == Approval.Status.APPROVED:
                given += consent
                if approval.scope == Approval.Scope.RUN and approval.attempt == run.attempt:
                    for_the_run.append((Standing.model_validate(approval.consent), str(approval.decided_by)))
            elif approval.status == Approval.Status.REJECTED and approval.attempt == run.attempt:
                rejected_hosts.update(consent.hosts)
        for data in run.events.filter(type="approval_waived").values_list("data", flat=True):
            given += Consent(deletions=data["deletions"])
        return cls(given, for_the_run, rejected_hosts)

    def who_allowed(self, same: str, verdict: Verdict) -> str | None:
        """A rule that was added since asks all the same."""
        asking = {finding.rule for finding in verdict.findings if finding.tier == Tier.HIGH}
        return next((by for yes, by in self.for_the_run if yes.same == same and asking <= {*yes.rules}), None)

    def cover_change(self, path: str, before: str, after: str) -> bool:
        """Whether every step from one blob to the other was shown, so that nothing unseen came in between."""
        if any(yes.same == f"edit {path}" for yes, _ in self.for_the_run):
            return True
        seen = {before}
        for edited, old, new in self.given.edits:
            if edited == path and old in seen:
                seen.add(new)
        return after in seen or (not after and self.given.covers_deleting(path))
