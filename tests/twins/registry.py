"""A package registry with one tiny package each for pip, npm, Go, Cargo and Maven. It can demand a token."""

import base64
import gzip
import hashlib
import io
import json
import tarfile
import zipfile
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qs, unquote, urlsplit

from agents.sandbox.certificates import ThrowawayAuthority
from tests.twins.server import LoopbackServer

TOKEN = "made-up-registry-token-0123456789"
HOSTS = ("registry.example", "other.example", "localhost", "127.0.0.1")
_WHEEL = "tiny-1.0-py3-none-any.whl"
PARENT_POM = "<groupId>example</groupId><artifactId>tiny</artifactId><version>1.0</version>"


@dataclass
class Seen:
    method: str
    path: str
    headers: object
    body: bytes


class RegistryTwin(LoopbackServer):
    def __init__(self, *, tls):
        super().__init__(_Handler)
        self.authority = ThrowawayAuthority(HOSTS)
        self.tls = self.authority.server_context if tls else None
        self.address = f"registry.example:{self.server_port}"
        self.scheme = "https" if tls else "http"
        self.url = f"{self.scheme}://{self.address}"
        self.demands = None
        self.seen = []


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        while "transfer-encoding" in self.headers and (size := int(self.rfile.readline(), 16)):
            body += self.rfile.read(size + 2)[:-2]
        self.server.seen.append(Seen(self.command, self.path, self.headers, body))
        url, given = urlsplit(self.path), self.headers.get("authorization", "")
        if self.server.demands and given != self.server.demands:
            return self._send(401, b"A token is needed")
        match unquote(url.path).rpartition("/")[2]:
            case "redirect":
                return self._send(302, b"", Location=parse_qs(url.query)["to"][0])
            case "echo":
                return self._send(200, f"You sent {given}".encode(), Echo=given, **{"Set-Cookie": "session=opened"})
            case "compressed-echo":
                return self._send(200, gzip.compress(given.encode()), **{"Content-Encoding": "gzip"})
        found = _contents(f"{self.server.scheme}://{self.headers['host']}").get(unquote(url.path))
        if found is None:
            return self._send(404, b"Not here")
        return self._send(200, found, **{"Content-Type": "text/html" if found[:2] == b"<a" else "application/json"})

    do_HEAD = do_POST = do_PUT = do_GET

    def _send(self, status, content, **headers):
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(content)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    def log_message(self, *args):
        pass


def _zip(files):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return content.getvalue()


def _tar(files):
    with tarfile.open(fileobj=(content := io.BytesIO()), mode="w:gz") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return content.getvalue()


_PYTHON = _zip(
    {
        "tiny.py": "print('tiny works')",
        "tiny-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: tiny\nVersion: 1.0\n",
        "tiny-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "tiny-1.0.dist-info/RECORD": "",
    }
)
_MANIFEST = {"name": "@acme/tiny", "version": "1.0.0"}
_NODE = _tar({"package/package.json": json.dumps(_MANIFEST), "package/index.js": "console.log('tiny works')"})
_RUST = _tar({"tiny-1.0.0/Cargo.toml": '[package]\nname = "tiny"\nversion = "1.0.0"', "tiny-1.0.0/src/lib.rs": ""})
_GO_MOD = "module tiny.example/tiny\n"
_GO = _zip({"tiny.example/tiny@v1.0.0/go.mod": _GO_MOD, "tiny.example/tiny@v1.0.0/tiny.go": "package tiny\n"})


def _contents(origin):
    integrity = f"sha512-{base64.b64encode(hashlib.sha512(_NODE).digest()).decode()}"
    release = _MANIFEST | {"dist": {"tarball": f"{origin}/npm/@acme/tiny/-/tiny-1.0.0.tgz", "integrity": integrity}}
    crate = {"name": "tiny", "vers": "1.0.0", "deps": [], "features": {}, "cksum": hashlib.sha256(_RUST).hexdigest()}
    link = f"{origin}/python/files/{_WHEEL}#sha256={hashlib.sha256(_PYTHON).hexdigest()}"
    texts = {
        "/package": "contents",
        "/python/simple/tiny/": f'<a href="{link}">{_WHEEL}</a>',
        "/npm/@acme/tiny": json.dumps({"dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": release}}),
        "/go/tiny.example/tiny/@v/v1.0.0.info": json.dumps({"Version": "v1.0.0"}),
        "/go/tiny.example/tiny/@v/v1.0.0.mod": _GO_MOD,
        "/cargo/config.json": json.dumps({"dl": f"{origin}/cargo/files"}),
        "/cargo/ti/ny/tiny": json.dumps(crate),
        "/maven/example/tiny/1.0/tiny-1.0.pom": (
            f"<project><modelVersion>4.0.0</modelVersion>{PARENT_POM}<packaging>pom</packaging></project>"
        ),
    }
    return {path: text.encode() for path, text in texts.items()} | {
        f"/python/files/{_WHEEL}": _PYTHON,
        "/npm/@acme/tiny/-/tiny-1.0.0.tgz": _NODE,
        "/go/tiny.example/tiny/@v/v1.0.0.zip": _GO,
        "/cargo/files/tiny/1.0.0/download": _RUST,
    }
