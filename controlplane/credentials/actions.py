import re

from django.db import transaction
from django.db.models import Q
from django.utils import timezone
from pydantic import HttpUrl, ValidationError

from controlplane.credentials import vault
from controlplane.credentials.models import ModelKey
from controlplane.errors import Conflict, Forbidden, Invalid
from controlplane.teams import notices
from controlplane.teams.actions import audit
from controlplane.teams.models import Membership, Notice, Role, Team

_MAX_LENGTH = 500


@transaction.atomic
def add_model_key(
    member: Membership, provider: str, secret: str, base_url: str = "", *, personal: bool = False
) -> ModelKey:
    """Stores the team's key for a provider, or this member's own, in place of the one before."""
    member.require(Role.MEMBER if personal else Role.ADMIN, f"add a {'personal' if personal else 'team'} key")
    if base_url.strip():
        # That address gets the team's code, and its word on usage is what the caps count.
        member.require(Role.ADMIN, "send model calls to another address")
    if member.team.is_demo:
        raise Conflict("The demo team only uses the scripted model. Switch to your own team to add a key.")
    key = store_model_key(member, provider, _clean_key(secret), _clean_base_url(base_url), personal=personal)
    audit(member, "key.added", provider=provider, base_url=key.base_url, personal=personal)
    return key


def store_model_key(
    member: Membership, provider: str, secret: str, base_url: str, *, personal: bool = False
) -> ModelKey:
    _note_change(member.team_id)
    owner = member.user if personal else None
    for replaced in member.team.model_keys.filter(provider=provider, owner=owner):
        _delete(replaced)
    return ModelKey.objects.create(
        team=member.team,
        provider=provider,
        owner=owner,
        secret=vault.seal(member.team, secret),
        base_url=base_url,
        last_four=secret[-4:] if len(secret) >= 16 else "",
        added_by=member.user,
    )


@transaction.atomic
def remove_model_key(member: Membership, key: ModelKey) -> None:
    if not (member.can_administer or key.owner_id == member.user_id):
        raise Forbidden("It takes the admin role to remove a key that is not your own.")
    _note_change(member.team_id)
    _delete(key)
    audit(member, "key.removed", provider=key.provider, personal=key.is_personal)


@transaction.atomic
def note_key_refused(key_id: int, cause: str, model: str) -> str:
    """Tells its owner: the person for a personal key, else whoever added it and the admins. Returns whose it is."""
    if not ModelKey.objects.filter(pk=key_id).update(problem=cause, problem_model=model):
        return "a removed key"
    key = ModelKey.objects.get(pk=key_id)
    told = Q(user=key.owner) if key.is_personal else Q(user=key.added_by) | Q(role__in=(Role.ADMIN, Role.OWNER))
    whose, scope = "your own" if key.is_personal else "the team's", model and f" for {model}"
    text = f"{key.get_provider_display()} refuses {whose} key{scope}, so runs wait: {cause}."
    notices.notify(key.team.memberships.filter(told), _topic(key), Notice.Level.ALERT, text, "/keys")
    return f"{key.owner}'s personal key" if key.is_personal else "the team's key"


@transaction.atomic
def note_key_working(team_id: int, key_id: int) -> None:
    _note_change(team_id)
    for key in ModelKey.objects.filter(pk=key_id):
        ModelKey.objects.filter(pk=key_id).update(problem="", problem_model="")
        notices.withdraw(team_id, _topic(key))


def _note_change(team_id: int) -> None:
    """Wakes the runs that wait for a key. Its row lock also makes changes of one team's keys take turns."""
    Team.objects.filter(pk=team_id).update(keys_changed_at=timezone.now())


def _delete(key: ModelKey) -> None:
    notices.withdraw(key.team_id, _topic(key))
    key.secret.delete()


def _topic(key: ModelKey) -> str:
    return f"key/{key.pk}/"


def _clean_key(typed: str) -> str:
    key = typed.strip().strip("\"'")
    if not key:
        raise Invalid("The key is empty. Paste an API key from the provider's console.")
    if len(key) > _MAX_LENGTH or not re.fullmatch(r"[!-~]+", key):
        raise Invalid("An API key is one word of plain ASCII characters. Copy it again, with nothing around it.")
    if key.startswith("sk-ant-oat"):
        raise Invalid("This is a Claude subscription token, which only Anthropic's apps may use. Add an API key.")
    return key


def _clean_base_url(typed: str) -> str:
    if not typed.strip():
        return ""
    try:
        url = HttpUrl(typed.strip())
    except ValidationError:
        raise Invalid("The base URL must be a valid address that starts with https:// or http://.") from None
    if url.username or url.password or url.query or url.fragment or len(str(url)) > _MAX_LENGTH:
        raise Invalid("The base URL is a host and a short path, with no credentials, query or fragment.")
    return str(url).rstrip("/").removesuffix("/messages").removesuffix("/responses").removesuffix("/v1")
