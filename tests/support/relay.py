"""A server on loopback that a test scripts: it passes requests on, spoils them, or answers."""

import contextlib
import http.client
import socket
import sys
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Request:
    method: str
    path: str
    headers: http.client.HTTPMessage
    body: bytes
    client_port: int
    time: float = field(default_factory=time.monotonic)
    answered_bytes: int = 0


@dataclass
class Answer:
    status: int = 200
    headers: dict = field(default_factory=dict)  # A list is sent as several lines.
    body: bytes = b""
    stop_at: int | None = None  # The connection is cut after so much of the body,
    stalls: bool = False  # or goes silent there.


def forward(request, port):
    """What the server on `port` answers. Host stays as it is, so signatures and links hold."""
    headers = {key: value for key, value in request.headers.items() if key != "Expect"}
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        connection.request(request.method, request.path, request.body or None, headers)
        response = connection.getresponse()
        dropped = ("connection", "transfer-encoding")
        kept = {key: value for key, value in response.getheaders() if key.lower() not in dropped}
        return Answer(response.status, kept, response.read())


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def respond(self):
        size = int(self.headers.get("Content-Length", 0))
        body = self.rfile.read(size)
        request = Request(self.command, self.path, self.headers, body, self.client_address[1])
        self.server.requests.append(request)
        answer = self.server.script(request) if len(body) == size else None
        self.close_connection = answer is None or answer.stop_at is not None
        if answer is None:
            return
        self.send_response_only(answer.status)
        headers = {"Content-Length": len(answer.body), **answer.headers}
        for key, values in headers.items():
            for value in values if isinstance(values, list) else [values]:
                self.send_header(key, value)
        self.end_headers()
        sent = b"" if self.command == "HEAD" else answer.body[: answer.stop_at]
        request.answered_bytes = len(sent) + sum(len(f"{k}: {v}\r\n") for k, v in headers.items())
        self.wfile.write(sent)
        if answer.stalls:
            self.connection.recv(1)  # Until the client gives up.

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = do_CONNECT = respond

    def handle(self):
        with contextlib.suppress(ConnectionError):
            super().handle()


class Relay(ThreadingHTTPServer):
    """`script` takes a Request and gives an Answer, or None to hang up. It may be replaced."""

    request_queue_size = socket.SOMAXCONN

    def __init__(self, script):
        super().__init__(("127.0.0.1", 0), Handler)
        self.script = script
        self.requests = []
        self.failed_assertions = []
        self.port = self.server_address[1]
        self.url = f"http://127.0.0.1:{self.port}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()
        if self.failed_assertions:
            raise self.failed_assertions[0]

    def handle_error(self, *details):
        """A script runs in a thread, from where its failed assertion would not reach the test."""
        if isinstance(sys.exception(), AssertionError):
            self.failed_assertions.append(sys.exception())
        super().handle_error(*details)

    def before(self, remote, port):
        """`remote`, which is served on `port`, as reached through this relay."""

        def moved(text):
            return text.replace(f"127.0.0.1:{port}", f"127.0.0.1:{self.port}")

        env = {key: moved(value) for key, value in remote.env.items()}
        return type(remote)(moved(remote.location), remote.options, env)
