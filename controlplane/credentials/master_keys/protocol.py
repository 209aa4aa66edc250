"""What the vault needs of a master key, and how that can fail."""

from typing import NamedTuple, Protocol

from controlplane.errors import Refused


class Wrapped(NamedTuple):
    # Names the master key well enough to find it again, and gives nothing of it away.
    master_key_id: str
    data_key: bytes


class KeyProvider(Protocol):
    # Whether each use is a call to another service.
    is_remote: bool

    def wrap(self, data_key: bytes, owner: str) -> Wrapped: ...

    def unwrap(self, wrapped: bytes, owner: str) -> bytes: ...


class WrongMasterKey(Refused):
    status = 409


class Damaged(Refused):
    status = 409

    def __init__(self) -> None:
        super().__init__("The stored secret is damaged, or was moved here from another owner. Enter it again.")


class KeyServiceDown(Refused):
    """Nothing is wrong with the secret, so trying again can work."""

    status = 503
