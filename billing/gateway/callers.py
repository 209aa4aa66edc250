"""Turns a grant's token into the provider's address and key."""

from dataclasses import dataclass

from billing import grants
from billing.gateway.dialects.base import Dialect
from billing.models import Grant
from billing.refusals import CallRefused, Code
from controlplane.asgi_io import Scope, header
from controlplane.credentials import vault
from controlplane.credentials.lookup import OpenKey, key_for


@dataclass(frozen=True)
class Caller:
    grant: Grant
    key: OpenKey
    base_url: str
    # These hold the key.
    headers: dict[str, str]
    query: str

    def url(self, path: str) -> str:
        return f"{self.base_url}{path}{self.query}"

    def __repr__(self) -> str:
        return f"<Caller with grant {self.grant.pk}>"


def identify(scope: Scope, dialect: Dialect) -> Caller:
    grant = grants.find(header(scope, "x-api-key") or header(scope, "authorization").rpartition(" ")[2])
    try:
        key = key_for(grant.team_id, grant.payer_id, dialect.provider)
    except vault.WrongMasterKey as error:
        raise CallRefused(Code.CREDENTIAL, str(error)) from None
    if key is None:
        raise CallRefused(Code.CREDENTIAL, f"The team has no {dialect.provider.label} key.")
    headers = {
        **{name: value for name in dialect.client_headers if (value := header(scope, name))},
        **dialect.key_headers(key.secret),
        "content-type": "application/json",
        "x-shiftboss-run": str(grant.run_id or ""),
        "x-shiftboss-stage": grant.stage,
    }
    query = "?beta=true" if scope["query_string"] == b"beta=true" else ""
    return Caller(grant, key, key.base_url or dialect.default_url, headers, query)
