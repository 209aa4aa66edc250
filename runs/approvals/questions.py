"""From a verdict to the approval that a person is asked for."""

import hashlib
from typing import Any

from agents.policy.custom import MAX_PATTERN_CHARACTERS
from agents.policy.tiers import Finding, Tier, Verdict
from agents.text import spelled_out
from runs.approvals.consents import Consent
from runs.models import Approval, Run
from runs.outcomes import Question

_MAX_LISTED = 20


def question_about(
    key: str, summary: str, verdict: Verdict, consent: Consent, *, needs_admin: bool = False, **impact: Any
) -> Question:
    asking = [finding for finding in verdict.findings if finding.tier == Tier.HIGH]
    reasons = dict.fromkeys((finding.rule, spelled_out(finding.reason)) for finding in asking)
    details = {
        "rule": verdict.rule,
        "risk": verdict.reason,
        "reasons": [{"rule": rule, "reason": reason} for rule, reason in list(reasons)[:_MAX_LISTED]],
        "more_reasons": max(len(reasons) - _MAX_LISTED, 0),
        "as_rules": [] if needs_admin else _as_rules(asking),
        **impact,
    }
    standing = {"same": "" if needs_admin else consent.same, "rules": [*dict.fromkeys(each.rule for each in asking)]}
    return Question(
        key,
        Approval.Kind.ACTION,
        spelled_out(summary),
        details,
        consent=consent.model_copy(update=standing).model_dump(mode="json"),
        needs_admin=needs_admin,
        needs_second_person=any(finding.needs_second_person for finding in asking),
    )


def decided(run: Run, key: str) -> Approval | None:
    answered = (Approval.Status.APPROVED, Approval.Status.REJECTED)
    return run.approvals.select_related("decided_by").filter(key=key, status__in=answered).first()


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:32]


def _as_rules(asking: list[Finding]) -> list[dict[str, str]]:
    """The allow rules under which this would not have asked. None at all, unless they cover every part."""
    rules = []
    for finding in asking:
        if finding.waiver is None or len(finding.waiver[1]) > MAX_PATTERN_CHARACTERS:
            return []
        rule = {"kind": finding.waiver[0], "pattern": finding.waiver[1], "repository": finding.path.partition("/")[0]}
        rules += [rule] * (rule not in rules)
    return rules if len(rules) <= _MAX_LISTED else []
