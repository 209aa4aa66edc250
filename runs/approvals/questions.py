"""From a verdict to the approval that a person is asked for."""

import hashlib
from typing import Any

from agents.policy.custom import clean_pattern
from agents.policy.tiers import Finding, Tier, Verdict
from agents.text import spelled_out
from runs.approvals.consents import Consent, Standing
from runs.models import Approval, Run
from runs.outcomes import Question

_MAX_LISTED = 20


def question_about(
    key: str,
    summary: str,
    verdict: Verdict,
    consent: Consent,
    *,
    same: str = "",
    needs_admin: bool = False,
    **impact: Any,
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
    standing = Standing(same="" if needs_admin else same, rules=sorted({finding.rule for finding in asking}))
    return Question(
        key,
        Approval.Kind.ACTION,
        spelled_out(summary),
        details,
        consent=consent.model_dump(mode="json") | standing.model_dump(),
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
    waivers = [(finding.waiver, finding.path.partition("/")[0]) for finding in asking]
    rules: list[dict[str, str]] = []
    for waiver, repository in dict.fromkeys(waivers):
        if waiver is None or len(rules) == _MAX_LISTED:
            return []
        try:
            rules.append({"kind": waiver[0], "pattern": clean_pattern(*waiver), "repository": repository})
        except ValueError:
            return []
    return rules
