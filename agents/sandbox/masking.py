"""Keeps a credential that the proxy added from coming back in the reply."""

import re
from base64 import b64decode, b64encode
from collections.abc import Iterable, Iterator
from contextlib import suppress
from urllib.parse import quote

# A shorter password could be a word that a package holds too.
_MIN_PASSWORD_BYTES = 12


class Mask:
    """Replaces the secrets of these header values with as many stars, so that lengths stay true."""

    def __init__(self, authorizations: Iterable[str]) -> None:
        forms = {form for value in authorizations if value.strip() for form in _forms(value)}
        self._longest = max(map(len, forms), default=0)
        self._pattern = re.compile(b"|".join(map(re.escape, sorted(forms, key=len, reverse=True))))

    def __bool__(self) -> bool:
        return self._longest > 0

    def over(self, content: bytes) -> bytes:
        return self._pattern.sub(lambda found: b"*" * len(found[0]), content) if self else content

    def over_stream(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        held = b""
        for chunk in chunks:
            masked = self.over(held + chunk)
            # The end may be the start of a secret.
            cut = max(len(masked) - self._longest, 0)
            held = masked[cut:]
            yield masked[:cut]
        yield held


def _forms(authorization: str) -> Iterator[bytes]:
    token = authorization.split()[-1].encode()
    secrets = [token.rstrip(b"=") or token]
    if authorization.lower().startswith("basic "):
        with suppress(ValueError):
            pair = b64decode(token)
            user, _, password = pair.partition(b":")
            secrets += [each for each in (pair, password or user) if len(each) >= _MIN_PASSWORD_BYTES]
    for secret in secrets:
        yield from (secret, quote(secret, safe="").encode(), secret.replace(b"/", b"\\/"))
        yield b64encode(secret).rstrip(b"=")
