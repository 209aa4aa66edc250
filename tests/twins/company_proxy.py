"""A company's forward proxy, with a password. Whatever it is asked for, it connects to one loopback port."""

import base64
import socket
from http.server import BaseHTTPRequestHandler
from urllib.parse import urlsplit

from agents.sandbox.inside import splice
from tests.twins.server import LoopbackServer

PASSWORD = "made-up/proxy-password"
AUTHORIZATION = "Basic " + base64.b64encode(f"me:{PASSWORD}".encode()).decode()


class CompanyProxy(LoopbackServer):
    def __init__(self, port):
        super().__init__(_Handler)
        self.port = port
        self.asked = []
        self.wants = AUTHORIZATION
        self.url_with_password = self.url.replace("//", f"//me:{PASSWORD.replace('/', '%2F')}@")


class _Handler(BaseHTTPRequestHandler):
    rbufsize = 0

    def do_CONNECT(self):
        self.server.asked.append(f"{self.command} {self.path}")
        if self.headers.get("proxy-authorization") != self.server.wants:
            self.send_error(407, explain=str(self.headers))
            return
        with socket.create_connection(("127.0.0.1", self.server.port)) as server:
            if self.command == "CONNECT":
                self.wfile.write(b"HTTP/1.1 200 OK\r\nVia: company\r\n\r\n")
            else:
                url = urlsplit(self.path)
                server.sendall(f"GET {url.path} HTTP/1.0\r\nHost: {url.netloc}\r\n\r\n".encode())
            splice(self.connection, server)

    do_GET = do_CONNECT

    def log_message(self, *args):
        pass
