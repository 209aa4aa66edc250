"""Passes one HTTP request on, and its reply back. Both are written anew, so nothing rides along behind them."""

import re
import socket
from collections.abc import Iterator, Mapping
from contextlib import closing
from http.client import HTTPConnection, HTTPException, HTTPResponse
from http.server import BaseHTTPRequestHandler

from agents.sandbox.inside import CHUNK_BYTES
from agents.sandbox.masking import Mask

_HOP_HEADERS = {"connection", "content-length", "keep-alive", "te", "trailer", "transfer-encoding", "upgrade"}
_NEVER_SENT = _HOP_HEADERS | {"expect", "forwarded", "host", "proxy-authorization", "proxy-connection"}
# Any other could make a server take a read for a write, or cut an echo of the token into pieces.
_SENT_WITH_A_TOKEN = {"accept", "cache-control", "if-modified-since", "if-none-match", "user-agent"}
# A session is as good as the token that opened it.
_HELD_BACK_WITH_A_TOKEN = {"accept-ranges", "authentication-info", "authorization", "set-cookie", "set-cookie2"}


def send_request(
    request: BaseHTTPRequestHandler, server: socket.socket, target: str, added: Mapping[str, str]
) -> HTTPResponse:
    """`added` holds the Host header, and any credentials."""
    has_token = "Authorization" in added
    # A compressed echo could not be masked.
    added = {**added, "Accept-Encoding": "identity"} if added.keys() - {"Host"} else added
    replaced = _NEVER_SENT | {name.lower() for name in added}
    connection = HTTPConnection("")
    connection.sock = server
    connection.putrequest(request.command, target, skip_host=True, skip_accept_encoding=True)
    for name, value in {**added, "Connection": "close"}.items():
        connection.putheader(name, value)
    for name, value in request.headers.items():
        if name.lower() not in replaced and (not has_token or name.lower() in _SENT_WITH_A_TOKEN):
            connection.putheader(name, _one_line(value))
    if has_token:
        connection.endheaders()
    elif "transfer-encoding" in request.headers:
        connection.putheader("Transfer-Encoding", "chunked")
        connection.endheaders(_chunked_body(request), encode_chunked=True)
    elif "content-length" in request.headers:
        length = _size(request.headers["content-length"], 10)
        connection.putheader("Content-Length", str(length))
        connection.endheaders(_exactly(request, length))
    else:
        connection.endheaders()
    response = HTTPResponse(server, method=request.command)
    response.begin()
    return response


def send_reply(request: BaseHTTPRequestHandler, response: HTTPResponse, mask: Mask, *, had_token: bool) -> None:
    dropped = _HOP_HEADERS | {"proxy-authenticate"} | (_HELD_BACK_WITH_A_TOKEN if had_token else set())
    lines = [f"HTTP/1.1 {response.status} {response.reason}", "Connection: close"]
    lines += [f"{name}: {_one_line(value)}" for name, value in response.getheaders() if name.lower() not in dropped]
    # In chunks, a reply that is cut short does not look complete.
    in_chunks = response.length is None and request.request_version != "HTTP/1.0"
    if in_chunks:
        lines.append("Transfer-Encoding: chunked")
    elif (length := response.getheader("content-length")) and not response.chunked:
        lines.append(f"Content-Length: {_one_line(length)}")
    request.wfile.write(mask.over("\r\n".join([*lines, "", ""]).encode("latin-1")))
    if request.command == "HEAD":
        return
    with closing(response):
        for chunk in filter(None, mask.over_stream(iter(lambda: response.read1(CHUNK_BYTES), b""))):
            request.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk) if in_chunks else chunk)
    if in_chunks:
        request.wfile.write(b"0\r\n\r\n")


def _chunked_body(request: BaseHTTPRequestHandler) -> Iterator[bytes]:
    while size := _size(request.rfile.readline(100).partition(b";")[0].decode("latin-1"), 16):
        yield from _exactly(request, size)
        request.rfile.readline(2)
    request.rfile.readline(2)


def _exactly(request: BaseHTTPRequestHandler, length: int) -> Iterator[bytes]:
    while length:
        if not (chunk := request.rfile.read(min(length, CHUNK_BYTES))):
            raise HTTPException("The request was cut short")
        length -= len(chunk)
        yield chunk


def _size(text: str, base: int) -> int:
    if (size := int(text, base)) < 0:
        raise ValueError("A negative length")
    return size


def _one_line(value: str) -> str:
    return re.sub(r"[\r\n]+", " ", value)
