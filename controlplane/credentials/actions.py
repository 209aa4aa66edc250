import re

from django.db import transaction
from pydantic import HttpUrl, ValidationError

from controlplane.credentials import vault
from controlplane.credentials.models import ModelKey, Secret
from controlplane.errors import Conflict, Invalid
from controlplane.teams.actions import audit
from controlplane.teams.models import Membership, Role

_MAX_LENGTH = 500


@transaction.atomic
def add_model_key(member: Membership, provider: str, secret: str, base_url: str = "") -> ModelKey:
    """Stores the team's key for a provider, in place of the one it had."""
    member.require(Role.ADMIN, "add a model key")
    if member.team.is_demo:
        raise Conflict("The demo team only uses the scripted model. Switch to your own team to add a key.")
    key = store_model_key(member, provider, _clean_key(secret), _clean_base_url(base_url))
    audit(member, "key.added", provider=provider, base_url=key.base_url)
    return key


def store_model_key(member: Membership, provider: str, secret: str, base_url: str) -> ModelKey:
    Secret.objects.filter(modelkey__team=member.team, modelkey__provider=provider).delete()
    return ModelKey.objects.create(
        team=member.team,
        provider=provider,
        secret=vault.seal(member.team, secret),
        base_url=base_url,
        last_four=secret[-4:] if len(secret) >= 16 else "",
        added_by=member.user,
    )


@transaction.atomic
def remove_model_key(member: Membership, key: ModelKey) -> None:
    member.require(Role.ADMIN, "remove a model key")
    key.secret.delete()
    audit(member, "key.removed", provider=key.provider)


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
    return str(url).rstrip("/").removesuffix("/messages").removesuffix("/v1")
