"""Which hosts a sandbox may reach beyond the operator's list, and asking about the others."""

from collections.abc import Collection, Sequence
from typing import Any

from agents.policy.classify import Policy
from agents.policy.tiers import Finding, Tier, Verdict
from agents.sandbox.hosts import label
from agents.sandbox.network import HostRuling
from agents.text import spelled_out
from runs.approvals.consents import Consent, Consents
from runs.approvals.questions import question_about
from runs.outcomes import Question


def host_ruling(policy: Policy, approved: Collection[str] = ()) -> HostRuling:
    def ruling(host: str, port: int) -> bool | None:
        verdict = Verdict(tuple(policy.about_host(host, port)))
        if verdict.tier == Tier.DENIED:
            return False
        if verdict.tier < Tier.HIGH or label(host, port) in approved:
            return True
        return None if all(finding.built_in for finding in verdict.findings) else False

    return ruling


def judge_hosts(policy: Policy, consents: Consents, refused: Sequence[str]) -> Verdict:
    """About those of the refused hosts that a person can still decide. If there are none, about the denied."""
    askable: list[Finding] = []
    denied: list[Finding] = []
    for host in refused:
        name, _, port = host.rpartition(":") if host.count(":") == 1 else (host, "", "")
        verdict = Verdict(tuple(policy.about_host(name, int(port or 443))))
        if verdict.tier == Tier.DENIED:
            denied += verdict.deciding
        elif host not in consents.rejected_hosts and host not in consents.given.hosts:
            askable += verdict.findings
    return Verdict(tuple(askable or denied))


def question_about_hosts(key: str, verdict: Verdict, command: str, agent_reason: str = "") -> Question:
    hosts = list(dict.fromkeys(finding.host for finding in verdict.deciding))
    impact: dict[str, Any] = {"hosts": hosts, "refused_in": spelled_out(command), "agent_reason": agent_reason}
    return question_about(key, f"Reach {', '.join(hosts)}", verdict, Consent(hosts=hosts), **impact)
