"""Reads which server a TLS client asks for, without answering it."""

import socket
import ssl
from contextlib import suppress

_MAX_BYTES = 65536


def read_client_hello(client: socket.socket) -> tuple[bytes, str | None]:
    """What the client sent, and the server name in it. Raises OSError if that is no greeting."""
    names: list[str | None] = []
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.sni_callback = lambda _connection, name, _context: names.append(name)
    incoming, sent = ssl.MemoryBIO(), b""
    parser = context.wrap_bio(incoming, ssl.MemoryBIO(), server_side=True)
    while not names and len(sent) < _MAX_BYTES and (chunk := client.recv(_MAX_BYTES)):
        sent += chunk
        incoming.write(chunk)
        try:
            with suppress(ssl.SSLWantReadError):
                parser.do_handshake()
        except ssl.SSLError:  # Even a good greeting ends so, for want of a certificate.
            break
    if not names:
        raise OSError("Not a TLS greeting")
    return sent, names[0]
