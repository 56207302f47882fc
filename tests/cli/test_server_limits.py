"""`tank serve` under caps on memory and time: it refuses what is too large, too many or too fast,
and goes on serving."""

import socket
from contextlib import ExitStack

import pytest

from support import Tank
from support.bombs import gzip_bomb
from support.dashboard import pack, record, result, serve
from support.limits import MIB, caps
from support.published import stock

TOKEN = {"Authorization": "Bearer secret"}


@pytest.fixture
def server(tank, request):
    with serve(tank, "secret", **caps(getattr(request, "param", 128))) as running:
        yield running
        assert running.api("runs") == {"runs": []}


def connect(server):
    host, port = server.url.removeprefix("http://").split(":")
    return socket.create_connection((host, port), timeout=300)


def test_a_body_past_the_limit_is_refused_before_it_is_read(server):
    headers = {**TOKEN, "Content-Length": str(256 * MIB + 1)}
    assert server.request("POST", "/api/v1/records", headers=headers).status == 413


def test_a_body_without_the_token_is_not_kept(server):
    chunks = (bytes(MIB) for _ in range(200))
    assert server.request("POST", "/api/v1/records", chunks).status == 401
    form = "token=secret&changes=1&note=n&padding=".ljust(64 << 10, "x")
    assert server.request("POST", "/acknowledge", form).status == 404  # There is no such change.
    assert server.request("POST", "/acknowledge", form + "x").status == 401


@pytest.mark.parametrize("server", [768], indirect=True)
def test_a_gzip_bomb(server):
    assert "expands past the limit" in server.post("records", gzip_bomb(4000), status=400)["error"]


def test_a_head_past_the_limit(server):
    long = "x" * (33 << 10)
    assert server.request("GET", f"/{long}").status == 414
    assert server.request("GET", "/", headers={"Cookie": long}).status == 431


def test_guessing_at_the_token_is_cut_off(tank):
    with serve(tank, "secret", **caps(128)) as server:

        def post(token):
            return server.request("POST", "/acknowledge", f"token={token}")

        assert [post(guess).status for guess in range(101)] == [401] * 100 + [429]
        answer = server.request("POST", "/api/v1/records", pack(record(0, [result()])), TOKEN)
        assert (answer.status, answer.headers["Retry-After"]) == (429, "60")
        assert post("secret").status == 429
        assert server.api("runs") == {"runs": []}


def with_files(tank, count):
    """The server's connections follow from its limit on open files."""
    return Tank(tank.home, prefix=["prlimit", f"--nofile={count}"])


def test_requests_that_never_end_do_not_shut_others_out(tank):
    with serve(with_files(tank, 640)) as server, ExitStack() as stack:
        held = []
        for count in range(300):
            held.append(stack.enter_context(connect(server)))
            held[-1].sendall(b"GET / HTTP/1.1\r\nHost: ")
            if count % 10 == 0:
                assert server.request("GET", "/health").status == 200
        assert held[0].recv(1) == b""
        held[-1].sendall(b"tank\r\n\r\n")
        assert held[-1].recv(12) == b"HTTP/1.1 200"


def test_two_hundred_readers_at_once_are_all_answered(tank):
    with serve(tank, "secret") as server, ExitStack() as stack:
        server.send(record(0, [result(f"m{i}") for i in range(50)]))
        readers = [stack.enter_context(connect(server)) for _ in range(200)]
        assert server.request("GET", "/health").status == 200  # So all have been accepted.
        for reader in readers:
            reader.sendall(b"GET / HTTP/1.1\r\nHost: tank\r\n\r\n")
        assert {reader.recv(12) for reader in readers} == {b"HTTP/1.1 200"}


@pytest.mark.parametrize(("files", "served"), [("1024:4096", 260), ("256", 32)])
def test_slow_downloads_leave_room_for_pages(tank, files, served):
    stock(tank, ["big"], size=16 * MIB)
    blob = max((tank.home / "blobs/sha256").iterdir(), key=lambda path: path.stat().st_size)
    with serve(with_files(tank, files)) as server, ExitStack() as stack:
        answers = []
        for _ in range(260):
            reader = stack.enter_context(connect(server))
            reader.sendall(f"GET /blobs/sha256/{blob.name} HTTP/1.1\r\nHost: t\r\n\r\n".encode())
            answers.append(reader.recv(12)[-3:])
        assert answers == [b"200"] * served + [b"429"] * (260 - served)
        assert server.request("GET", "/health").status == 200
