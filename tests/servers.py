"""Servers on loopback."""

import select
import socket
import socketserver
import threading
from base64 import b64encode
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Request:
    method: str
    path: str
    headers: dict
    body: bytes


@dataclass
class Server:
    host: str
    requests: list = field(default_factory=list)

    @property
    def url(self):
        return f"http://{self.host}"


@contextmanager
def serving(answer):
    """`answer` takes a Request and gives a status, a body and perhaps headers."""

    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            server.requests.append(
                request := Request(self.command, self.path, dict(self.headers), body)
            )
            status, content, *headers = answer(request)
            self.send_response(status)
            for name, value in {"Content-Length": len(content), **dict(*headers)}.items():
                self.send_header(name, str(value))
            self.end_headers()
            if self.command != "HEAD":
                self.wfile.write(content)

        do_GET = do_HEAD = do_POST = do_PUT = respond  # noqa: N815

        def handle(self):
            if self.request.recv(1, socket.MSG_PEEK) != b"\x16":  # hangs up on a TLS greeting
                super().handle()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as listener:
        server = Server(f"127.0.0.1:{listener.server_port}")
        threading.Thread(target=listener.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            listener.shutdown()


def files(by_path, login=None):
    def answer(request):
        if login and request.headers.get("Authorization") != f"Basic {b64encode(login).decode()}":
            return 401, b"", {"WWW-Authenticate": "Basic"}
        kind = "text/html" if request.path.endswith("/") else "application/octet-stream"
        if request.path in by_path:
            return 200, by_path[request.path], {"Content-Type": kind}
        return 404, b""

    return serving(answer)


@contextmanager
def closed_port():
    """A port that is ours, and refuses every connection."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


@dataclass
class Relay:
    port: int = 0
    cut_after: int | None = None  # bytes of one connection
    carried: int = 0


@contextmanager
def relaying(port):
    """A way to another port on loopback, which can be told to break."""

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection(("127.0.0.1", port)) as far:
                ends, count = {self.request: far, far: self.request}, 0
                while data := (ready := select.select(ends, [], [])[0][0]).recv(1 << 16):
                    count += len(data)
                    if relay.cut_after and count > relay.cut_after:
                        return
                    relay.carried += len(data)
                    ends[ready].sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as listener:
        listener.daemon_threads = True
        relay = Relay(listener.server_address[1])
        threading.Thread(target=listener.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield relay
        finally:
            listener.shutdown()
