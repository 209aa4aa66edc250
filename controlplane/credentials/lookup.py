"""Finds the key that pays for a person's call. Nothing else decrypts a model key."""

from dataclasses import dataclass, field

from django.db import connection

from controlplane.credentials import vault
from controlplane.credentials.models import Provider, Secret

# Plain SQL, since every model call makes it.
_OWN_ELSE_THE_TEAMS = """
    SELECT model_key.id, base_url, owner_id, problem, problem_model, master_key_id, wrapped_key, ciphertext
    FROM credentials_modelkey AS model_key JOIN credentials_secret AS secret ON secret.id = model_key.secret_id
    WHERE model_key.team_id = %s AND provider = %s AND (owner_id = %s OR owner_id IS NULL)
    ORDER BY owner_id IS NULL LIMIT 1
"""
# Local model servers take a placeholder such as "x" or "test"; redacting that would mangle every reply.
_SHORTEST_SECRET = 8


@dataclass(frozen=True)
class OpenKey:
    id: int
    base_url: str
    is_personal: bool
    was_refused: bool
    refused_model: str
    secret: str = field(repr=False)

    def redact(self, text: bytes) -> bytes:
        if len(self.secret) < _SHORTEST_SECRET:
            return text
        return text.replace(self.secret.encode(), b"[redacted]")


def key_for(team_id: int, user_id: int, provider: Provider) -> OpenKey | None:
    with connection.cursor() as cursor:
        cursor.execute(_OWN_ELSE_THE_TEAMS, [team_id, provider.value, user_id])
        found = cursor.fetchone()
    if found is None:
        return None
    key_id, base_url, owner_id, problem, problem_model, master_key_id, wrapped_key, ciphertext = found
    sealed = Secret(team_id=team_id, master_key_id=master_key_id, wrapped_key=wrapped_key, ciphertext=ciphertext)
    return OpenKey(key_id, base_url, owner_id is not None, bool(problem), problem_model, vault.reveal(sealed))
