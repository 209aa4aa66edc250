"""What the policy would say, without a run. Nothing is run, fetched or looked up."""

from agents.policy.classify import Policy
from agents.policy.custom import clean_pattern, host_and_port
from agents.policy.files import Layout
from agents.policy.tiers import Finding, Kind, Tier, Verdict
from agents.sandbox.hosts import is_literal, is_loopback
from agents.tools.files import WriteFile
from controlplane.addresses import PrivateAddress, check_resolved
from controlplane.errors import Invalid
from controlplane.teams.models import Team
from runs.models import Repository, RunRepository
from runs.rules.policies import layout_of, policy_of
from runs.workspaces.checkout import Checkout
from runs.workspaces.mirror import Base, Mirror
from runs.workspaces.sandboxes import allow_list

_ROOT = "/workspace"
_MAX_CHARACTERS = 5000
_ON_THE_LIST = Finding(Tier.LOW, "allow-list", "It is a package registry, or a host that the operator lists.")


def try_out(team: Team, kind: Kind, text: str, repository: Repository | None) -> Verdict:
    if not text.strip() or len(text) > _MAX_CHARACTERS:
        raise Invalid(f"Type a {kind} of at most {_MAX_CHARACTERS:,} characters.")
    name = repository.name if repository else "repository"
    checkout = _as_last_fetched(repository) if repository else None
    checkouts = [checkout] if checkout else []
    layout = layout_of(_ROOT, checkouts) if checkouts else Layout.of(_ROOT, {name: ()})
    try:
        return _judge(policy_of(team, layout, checkouts), kind, text, name)
    except ValueError as error:
        raise Invalid(f"{error}.") from None


def _judge(policy: Policy, kind: Kind, text: str, repository: str) -> Verdict:
    match kind:
        case Kind.COMMAND:
            # An agent starts in the workspace root, and a person thinks from inside the repository.
            return policy.judge_command(
                text.replace("\r\n", "\n").strip().removeprefix("$ "), [f"{_ROOT}/{repository}", _ROOT]
            )
        case Kind.PATH:
            path = clean_pattern(kind, text).strip("/")
            is_from_root = f"{repository}/{repository}" not in policy.layout.folders
            path = path.removeprefix(f"{repository}/") if is_from_root else path
            return policy.judge(WriteFile(path=f"{repository}/{path}", content=""))
        case Kind.HOST:
            return _judge_host(policy, *host_and_port(text))
    raise ValueError("Try a command, a path or a host")


def _judge_host(policy: Policy, host: str, port: int) -> Verdict:
    findings = policy.about_host(host, port)
    if all(finding.built_in for finding in findings) and allow_list().allows(host, port):
        return Verdict((_ON_THE_LIST,))
    try:
        if is_literal(host) or is_loopback(host):
            check_resolved(host, [host if is_literal(host) else "127.0.0.1"])
    except PrivateAddress as error:
        findings = [Finding(Tier.DENIED, "private-address", str(error))]
    return Verdict(tuple(findings))


def _as_last_fetched(repository: Repository) -> Checkout | None:
    mirror = Mirror(repository)
    branches = mirror.branches() if mirror.path.exists() else {}
    last_run = RunRepository.objects.filter(repository=repository).exclude(default_branch="").last()
    likely = (repository.base_branch, last_run.default_branch if last_run else "", "main", "master", *branches)
    branch = next((name for name in likely if name in branches), None)
    return Checkout(repository, Base(branch, branch, branches[branch])) if branch else None
