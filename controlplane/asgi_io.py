"""Reading a request and sending a reply, for the ASGI apps that work below Django."""

import json
from collections.abc import Awaitable, Callable, Iterable
from typing import Any

Scope = dict[str, Any]
Receive = Callable[[], Awaitable[Any]]
Send = Callable[[Any], Awaitable[None]]
App = Callable[[Scope, Receive, Send], Awaitable[None]]


class TooLarge(Exception):
    pass


def header(scope: Scope, name: str) -> str:
    wanted = name.encode()
    return next((value.decode("latin-1") for key, value in scope["headers"] if key == wanted), "")


async def read_body(scope: Scope, receive: Receive, limit_bytes: int) -> bytes:
    if int(header(scope, "content-length") or 0) > limit_bytes:
        raise TooLarge
    body = bytearray()
    while True:
        message = await receive()
        body += message.get("body", b"")
        if len(body) > limit_bytes:
            raise TooLarge
        if not message.get("more_body"):
            return bytes(body)


async def send_head(send: Send, status: int, headers: Iterable[tuple[str, str]]) -> None:
    encoded = [(name.lower().encode(), value.encode()) for name, value in headers]
    await send({"type": "http.response.start", "status": status, "headers": encoded})


async def send_json(send: Send, status: int, body: object, headers: Iterable[tuple[str, str]] = ()) -> None:
    await send_head(send, status, [("content-type", "application/json"), *headers])
    await send({"type": "http.response.body", "body": json.dumps(body).encode()})
