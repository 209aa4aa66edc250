"""Private git hosts on loopback: real git behind HTTP with a token, and behind an SSH server with a deploy key."""

import asyncio
import base64
import os
import shlex
import subprocess
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler
from socketserver import BaseRequestHandler
from subprocess import PIPE

import asyncssh
from anyio.from_thread import start_blocking_portal

from agents.sandbox.certificates import ThrowawayAuthority
from tests.twins.server import LoopbackServer

WRITE_TOKEN = "made-up-write-token-0123456789"
READ_TOKEN = "made-up-read-token-0123456789"


class HttpGitHost(LoopbackServer):
    def __init__(self, root):
        super().__init__(_Handler)
        self.root = root
        self.is_public = False
        self.moved_to = None
        # What each request brought.
        self.tokens = []

    def serve_tls(self, name):
        """Returns the certificate that a client must trust."""
        authority = ThrowawayAuthority([name])
        self.tls = authority.server_context
        return authority.certificate


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        token = base64.b64decode(self.headers.get("authorization", "").removeprefix("Basic ")).decode().split(":")[-1]
        self.server.tokens.append(token)
        if self.server.moved_to:
            return self._send(301, [f"Location: {self.server.moved_to}{self.path}"], b"")
        if token not in (WRITE_TOKEN, READ_TOKEN) and not self.server.is_public:
            return self._send(401, ['WWW-Authenticate: Basic realm="git"'], b"")
        if token == READ_TOKEN and "receive-pack" in self.path:
            return self._send(403, ["Content-Type: text/plain"], f"{token} may not write".encode())
        path, _, query = self.path.partition("?")
        env = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(self.server.root),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": "token",
            "REQUEST_METHOD": self.command,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": self.headers.get("content-type", ""),
            "HTTP_CONTENT_ENCODING": self.headers.get("content-encoding", ""),
        }
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        output = subprocess.run(["git", "http-backend"], input=body, env=env, capture_output=True).stdout
        head, _, content = output.partition(b"\r\n\r\n")
        return self._send(404 if b"Status: 404" in head else 200, head.decode().splitlines(), content)

    do_POST = do_GET

    def _send(self, status, headers, content):
        self.send_response(status)
        for line in headers:
            self.send_header(*line.split(": ", 1))
        self.send_header("content-length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *args):
        pass


@contextmanager
def git_daemon(root):
    """Yields the start of its git:// URLs."""

    class Handler(BaseRequestHandler):
        def handle(self):
            options = ("--inetd", "--export-all", "--enable=receive-pack", "--log-destination=none")
            subprocess.run(["git", "daemon", *options, f"--base-path={root}"], stdin=self.request, stdout=self.request)

    with LoopbackServer(Handler) as server:
        yield server.url.replace("http", "git")


@contextmanager
def ssh_git_host():
    """Yields the start of its URLs, and the private key that it accepts."""
    deploy_key = asyncssh.generate_private_key("ssh-ed25519")

    async def listen():
        return await asyncssh.listen(
            "127.0.0.1",
            0,
            server_host_keys=[asyncssh.generate_private_key("ssh-ed25519")],
            authorized_client_keys=asyncssh.import_authorized_keys(deploy_key.export_public_key().decode()),
            process_factory=_serve_git,
            encoding=None,
        )

    with start_blocking_portal() as portal:
        server = portal.call(listen)
        yield f"ssh://git@127.0.0.1:{server.get_port()}", deploy_key.export_private_key().decode()
        portal.call(server.close)


async def _serve_git(session):
    git = await asyncio.create_subprocess_exec(*shlex.split(session.command), stdin=PIPE, stdout=PIPE)

    async def feed():
        while chunk := await session.stdin.read(65536):
            git.stdin.write(chunk)
        git.stdin.close()

    feeding = asyncio.create_task(feed())
    while chunk := await git.stdout.read(65536):
        session.stdout.write(chunk)
    feeding.cancel()
    session.exit(await git.wait())
