"""Turns a grant's token into the provider's address and key. Nothing else decrypts a model key."""

from dataclasses import dataclass, field

from billing import grants
from billing.models import Grant
from billing.refusals import CallRefused, Code
from controlplane.credentials import vault
from controlplane.credentials.models import ModelKey, Provider

_ANTHROPIC_URL = "https://api.anthropic.com"
# Local model servers take a placeholder such as "x" or "test"; redacting that would mangle every reply.
_SHORTEST_SECRET = 8


@dataclass(frozen=True)
class Caller:
    grant: Grant
    base_url: str
    key: str = field(repr=False)

    def headers(self) -> dict[str, str]:
        return {
            "x-api-key": self.key,
            "x-shiftboss-run": str(self.grant.run_id or ""),
            "x-shiftboss-stage": self.grant.stage,
        }

    def redact(self, text: bytes) -> bytes:
        if len(self.key) < _SHORTEST_SECRET:
            return text
        return text.replace(self.key.encode(), b"[redacted]")


def identify(token: str) -> Caller:
    grant = grants.find(token)
    if grant is None:
        raise CallRefused(Code.GRANT, "This token is unknown, has expired or was revoked.")
    key = ModelKey.objects.select_related("secret").filter(team=grant.team, provider=Provider.ANTHROPIC).first()
    if key is None:
        raise CallRefused(Code.CREDENTIAL, "The team has no Anthropic key.")
    try:
        return Caller(grant, key.base_url or _ANTHROPIC_URL, vault.reveal(key.secret))
    except vault.WrongMasterKey as error:
        raise CallRefused(Code.CREDENTIAL, str(error)) from None
