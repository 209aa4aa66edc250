"""Which master key wraps new secrets, and which one opens an old one."""

import os
from collections.abc import Iterator
from pathlib import Path

from django.conf import settings

from controlplane import datadir
from controlplane.credentials.master_keys import kms
from controlplane.credentials.master_keys.local import LocalKey
from controlplane.credentials.master_keys.protocol import KeyProvider, WrongMasterKey


def current() -> KeyProvider:
    if settings.KMS_KEY_ID:
        return kms.KmsKey(settings.KMS_KEY_ID)
    return LocalKey([*_in_file(), settings.MASTER_KEY][0])


def named(master_key_id: str) -> KeyProvider:
    if master_key_id.startswith(kms.PREFIX):
        return kms.KmsKey(master_key_id.removeprefix(kms.PREFIX))
    for key in map(LocalKey, _held()):
        if key.id == master_key_id:
            return key
    source = "master.key in the data folder" if key_file() else "SHIFTBOSS_MASTER_KEY"
    raise WrongMasterKey(
        f"Wrong master key: the secret was stored under another master key ({master_key_id}) than that of {source}. "
        "Put the right one back, or add it to SHIFTBOSS_OLD_MASTER_KEYS, and restart. "
        "If it is lost, enter the secret again."
    )


def key_file() -> Path | None:
    """None if the environment has the key."""
    path: Path = settings.DATA_DIR / "master.key"
    return None if os.environ.get("SHIFTBOSS_MASTER_KEY", "").strip() or not path.exists() else path


def _held() -> Iterator[str]:
    yield settings.MASTER_KEY
    yield from settings.OLD_MASTER_KEYS
    yield from _in_file()


def _in_file() -> list[str]:
    """Read anew each time, so that a running process follows a rotation."""
    path = key_file()
    return datadir.read_keys(path) if path else []
