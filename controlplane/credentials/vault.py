"""Envelope encryption: AES-256-GCM under a data key per secret, bound to the team that owns it."""

import hmac
import os

from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.keywrap import aes_key_unwrap, aes_key_wrap
from django.conf import settings

from controlplane.credentials.models import Secret
from controlplane.errors import Refused
from controlplane.teams.models import Team

_NONCE_BYTES = 12


class WrongMasterKey(Refused):
    pass


def seal(team: Team, value: str) -> Secret:
    data_key, nonce = AESGCM.generate_key(256), os.urandom(_NONCE_BYTES)
    return Secret.objects.create(
        team=team,
        master_key_id=_master_key_id(),
        wrapped_key=aes_key_wrap(_derive("wrap"), data_key),
        ciphertext=nonce + AESGCM(data_key).encrypt(nonce, value.encode(), _owner(team.pk)),
    )


def reveal(secret: Secret) -> str:
    if secret.master_key_id != _master_key_id():
        raise WrongMasterKey(
            "This secret was stored under another master key. "
            "Restore master.key in the data folder, or add the secret again."
        )
    data_key = aes_key_unwrap(_derive("wrap"), bytes(secret.wrapped_key))
    nonce, sealed = secret.ciphertext[:_NONCE_BYTES], secret.ciphertext[_NONCE_BYTES:]
    return AESGCM(data_key).decrypt(nonce, sealed, _owner(secret.team_id)).decode()


def _owner(team_id: int) -> bytes:
    return f"team:{team_id}".encode()


def _derive(purpose: str) -> bytes:
    return hmac.digest(settings.MASTER_KEY.encode(), purpose.encode(), "sha256")


def _master_key_id() -> str:
    return "local:" + _derive("id").hex()[:16]
