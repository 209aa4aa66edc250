"""A websocket to the real ASGI application, in this process."""

from contextlib import asynccontextmanager

from asgiref.sync import async_to_sync
from asgiref.testing import ApplicationCommunicator

from controlplane.asgi import application


def cookie_of(client):
    return "; ".join(f"{name}={morsel.value}" for name, morsel in client.cookies.items())


@asynccontextmanager
async def open_socket(path, **headers):
    """Yields a function that gives the server's next message. The first says whether it accepts."""
    sent = [(name.encode(), value.encode()) for name, value in ({"host": "testserver"} | headers).items()]
    path, _, query = path.partition("?")
    scope = {"type": "websocket", "scheme": "ws", "path": path, "query_string": query.encode(), "headers": sent}
    socket = ApplicationCommunicator(application, scope)
    await socket.send_input({"type": "websocket.connect"})
    try:
        yield lambda: socket.receive_output(60)
    finally:
        await socket.send_input({"type": "websocket.disconnect", "code": 1000})
        await socket.wait(60)


@async_to_sync
async def is_accepted(path, **headers):
    async with open_socket(path, **headers) as receive:
        return (await receive())["type"] == "websocket.accept"
