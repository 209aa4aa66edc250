import hmac

from cryptography.hazmat.primitives.keywrap import InvalidUnwrap, aes_key_unwrap, aes_key_wrap

from controlplane.credentials.master_keys.protocol import Damaged, Wrapped


class LocalKey:
    """A master key that this process holds. The owner is bound by the secret's own encryption."""

    is_remote = False

    def __init__(self, text: str) -> None:
        self._text = text.strip().encode()
        self.id = "local:" + self._derive(b"id").hex()[:16]

    def wrap(self, data_key: bytes, owner: str) -> Wrapped:
        return Wrapped(self.id, aes_key_wrap(self._derive(b"wrap"), data_key))

    def unwrap(self, wrapped: bytes, owner: str) -> bytes:
        try:
            return aes_key_unwrap(self._derive(b"wrap"), wrapped)
        except (InvalidUnwrap, ValueError):
            raise Damaged from None

    def _derive(self, purpose: bytes) -> bytes:
        return hmac.digest(self._text, purpose, "sha256")
