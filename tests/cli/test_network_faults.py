"""Real servers behind a relay that cuts, stalls, corrupts, refuses and interferes."""

import collections
import hashlib
import os
import pty
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import pytest

from support import BINARY
from support.published import digests, flip_bit, layer_of, stock
from support.relay import Answer, Relay, forward
from support.servers import Remote, free_ports

SIZE = 2_000_000
IMPATIENT = {"TANK_HTTP_STALL_SECONDS": "2"}


@dataclass
class Link:
    direct: Remote  # For pushing, past the relay.
    relayed: Remote
    relay: Relay
    port: int

    def forward(self, request):
        return forward(request, self.port)


@pytest.fixture(params=["http", "s3", "oci"])
def link(request):
    server = request.getfixturevalue(
        {"http": "nginx", "s3": "seaweed", "oci": "registry"}[request.param]
    )
    if request.param == "http":
        folder, remote = server.remote(secure=False)
        direct = Remote(str(folder))
    else:
        direct = remote = server.remote()
    with Relay(lambda request: forward(request, server.port)) as relay:
        yield Link(direct, relay.before(remote, server.port), relay, server.port)


def only(*kinds):
    return pytest.mark.parametrize("link", kinds, indirect=True)


def publish(link, tank):
    """Gives the digests, and the name of the large blob."""
    made = {**stock(tank, ["small"]), **stock(tank, ["big"], size=SIZE)}
    link.direct.run(tank, "push")
    return made, layer_of(tank.home, made["big"], "weights/table.npy").name


def in_turn(link, matches, *faults):
    """Has the requests that match meet each of `faults` once, and then none."""
    waiting = collections.deque(faults)

    def script(request):
        fault = waiting.popleft() if matches(request) and waiting else link.forward
        return fault(request)

    link.relay.script = script
    return waiting


def test_a_fetch_outlasts_every_passing_fault_and_resumes(link, tank, worker):
    made, blob = publish(link, tank)

    def corrupt(request):
        answer = link.forward(request)
        return replace(answer, body=answer.body[:-1] + bytes([answer.body[-1] ^ 1]))

    waiting = in_turn(
        link,
        lambda request: blob in request.path,
        lambda request: Answer(429, {"Retry-After": "1"}),
        lambda request: replace(link.forward(request), stop_at=500_000),
        lambda request: replace(link.forward(request), stop_at=500_000, stalls=True),
        lambda request: Answer(503),
        corrupt,
    )
    link.relayed.run(worker, "fetch", env=IMPATIENT)
    tries = [request for request in link.relay.requests if blob in request.path]
    assert not waiting and tries[1].time - tries[0].time >= 1
    ranges = [request.headers["Range"] for request in tries]
    assert {"bytes=500000-", "bytes=1000000-"} <= set(ranges) and ranges[-1] is None
    assert digests(worker.json("ls")) == made
    worker("fsck")


def test_a_fetch_that_gave_up_keeps_what_it_got(link, tank, worker):
    made, blob = publish(link, tank)
    in_turn(link, lambda r: blob in r.path, lambda r: replace(link.forward(r), stop_at=1_500_000))
    link.relayed.run(worker, "fetch", env={"TANK_HTTP_RETRIES": "0"}, status=3)
    assert "big" not in digests(worker.json("ls"))
    worker("fsck")
    assert link.relayed.json(worker, "fetch")["bytes_transferred"] < SIZE - 1_400_000
    assert digests(worker.json("ls")) == made


@only("http")
def test_a_server_that_cannot_resume_sends_it_all_again(link, tank, worker):
    made, blob = publish(link, tank)

    def ignore_range(request):
        del request.headers["Range"]
        return link.forward(request)

    cut = lambda request: replace(link.forward(request), stop_at=500_000)  # noqa: E731
    waiting = in_turn(link, lambda request: blob in request.path, cut, ignore_range)
    assert "damaged" not in link.relayed.run(worker, "fetch").stderr
    assert not waiting and digests(worker.json("ls")) == made
    worker("fsck")


@only("http")
def test_lasting_damage_is_named_and_spares_the_other_models(link, tank, worker):
    made, blob = publish(link, tank)
    on_remote = layer_of(link.direct.location, made["big"], "weights/table.npy")
    for spoil in (flip_bit, lambda path: path.write_bytes(bytes(3 * SIZE)), os.unlink):
        spoil(on_remote)
        assert blob in link.relayed.run(worker, "fetch", status=1).stderr
        assert digests(worker.json("ls")) == {"small": made["small"]}
        worker("fsck")
    link.direct.run(tank, "push")
    link.relayed.run(worker, "fetch")


def test_an_unchanged_zoo_costs_one_request_and_connections_are_reused(link, tank, worker):
    stock(tank, [f"m{i}" for i in range(20)])
    link.direct.run(tank, "push")
    link.relayed.run(worker, "fetch")
    assert len(link.relay.requests) > 60
    assert len({request.client_port for request in link.relay.requests}) <= 8
    link.relay.requests.clear()
    link.relayed.run(worker, "fetch")
    assert [request.answered_bytes < 1000 for request in link.relay.requests] == [True]


@only("s3", "oci")
def test_a_push_outlasts_every_passing_fault(link, tank, worker):
    made = stock(tank, ["big"], size=SIZE)

    def take_half(request):
        request.headers.replace_header("Content-Length", str(SIZE // 2))
        link.forward(replace(request, body=request.body[: SIZE // 2]))

    waiting = in_turn(
        link,
        lambda request: len(request.body) > SIZE,
        lambda request: Answer(503, {"Retry-After": "0"}),
        lambda request: time.sleep(5),
        take_half if link.direct.options else lambda request: None,
    )
    link.relayed.run(tank, "push", env=IMPATIENT)
    assert not waiting
    assert digests(link.direct.json(worker, "fetch")) == made


@only("s3", "oci")
def test_a_tag_stays_until_all_is_there(link, tank, worker):
    before = stock(tank, ["big"])
    link.direct.run(tank, "push")
    after = stock(tank, ["big"], size=SIZE)
    link.relay.script = lambda r: Answer(503) if len(r.body) > SIZE else link.forward(r)
    failure = link.relayed.run(tank, "push", env={"TANK_HTTP_RETRIES": "1"}, status=3)
    assert "HTTP 503" in failure.stderr
    assert digests(link.direct.json(worker, "fetch")) == before
    link.direct.run(tank, "push")
    assert digests(link.direct.json(worker, "fetch")) == after


def moves_latest(request):
    return request.method == "PUT" and request.path.endswith("/latest")


@only("s3", "oci")
@pytest.mark.parametrize("is_first", [True, False])
def test_a_rival_who_comes_between_reading_and_swapping_is_kept(link, tank, worker, is_first):
    made = {} if is_first else stock(tank, ["old"])
    if made:
        link.direct.run(tank, "push")
    made |= stock(tank, ["ours"]) | stock(worker, ["theirs"])

    def let_rival_in(request):
        link.direct.run(worker, "push")
        return link.forward(request)

    # A registry can only be beaten to it before the last look at the tag; a bucket, at any time.
    between = (lambda request: "/__index" in request.path) if link.direct.options else moves_latest
    waiting = in_turn(link, between, let_rival_in)
    link.relayed.run(tank, "push")
    assert not waiting and digests(link.direct.json(tank, "ls")) == made


@only("oci")
def test_a_push_that_a_rival_overwrote_at_once_is_made_again(link, tank, worker):
    made = stock(tank, ["ours"]) | stock(worker, ["theirs"])
    link.direct.run(worker, "push", "--tag", "rival")

    def overwrite(request):
        answer = link.forward(request)
        link.direct.run(worker, "push", "--from", "rival")
        return answer

    in_turn(link, moves_latest, overwrite)
    link.relayed.run(tank, "push")
    assert digests(link.direct.json(tank, "ls")) == made


@only("s3")
def test_gc_waits_for_a_push_whose_blobs_no_tag_needs_yet(link, tank, worker):
    stock(tank, ["old"])
    link.direct.run(tank, "push")
    made = stock(tank, ["new"])
    is_held, may_go = threading.Event(), threading.Event()

    def hold(request):
        is_held.set()
        may_go.wait()
        return link.forward(request)

    in_turn(link, moves_latest, hold)
    with ThreadPoolExecutor() as pool:
        push = pool.submit(link.relayed.run, tank, "push")
        try:
            assert is_held.wait(60)
            command, env = [BINARY, "gc", link.direct.location], {**worker.env, **link.direct.env}
            gc = subprocess.Popen(command, env=env, stderr=subprocess.PIPE, text=True)
            assert "waiting for a push" in gc.stderr.readline()
        finally:
            may_go.set()
        push.result()
    assert gc.wait() == 0
    assert digests(link.direct.json(worker, "fetch", "new")) == made


@only("s3")
def test_a_push_waits_for_gc_until_its_lease_lapses(link, seaweed, tank):
    stock(tank, ["a"])
    prefix = link.direct.location.removeprefix("s3://")
    assert seaweed.call("PUT", f"{prefix}/leases/gc-killed", "tank")
    while_leased = []

    def two_minutes_on(request):
        answer = link.forward(request)
        while_leased.extend(each.path for each in link.relay.requests)
        link.relay.script = later
        return answer

    def later(request):
        answer = link.forward(request)
        answer.headers["Date"] = "Fri, 01 Jan 2100 00:00:00 GMT"
        return answer

    in_turn(link, lambda request: "prefix=" in request.path, link.forward, two_minutes_on)
    assert "waiting for a gc" in link.relayed.run(tank, "push").stderr
    assert while_leased and not any("/blobs/" in path for path in while_leased)


@only("s3")
def test_a_listing_is_read_to_its_last_page(link, tank):
    stock(tank, ["a"])
    tags = ["2026-01-01", "2026-01-02", "2026-01-03"]
    for tag in tags:
        link.direct.run(tank, "push", "--tag", tag)

    def one_at_a_time(request):
        answer = link.forward(request)
        first, mark, rest = answer.body.partition(b"</Contents>")
        if b"<Contents>" not in rest:
            return answer
        body = (first + mark).replace(b"<IsTruncated>false", b"<IsTruncated>true")
        return Answer(body=body + b"</ListBucketResult>")

    link.relay.script = one_at_a_time
    assert link.relayed.json(tank, "ls")["tags"] == tags
    assert sum("marker=" in request.path for request in link.relay.requests) >= 2


@only("s3")
def test_each_request_to_s3_declares_and_signs_its_payload(link, tank):
    stock(tank, ["a"], size=SIZE)
    link.relayed.run(tank, "push")
    assert any(len(request.body) > SIZE for request in link.relay.requests)
    for request in link.relay.requests:
        assert request.headers["x-amz-content-sha256"] == hashlib.sha256(request.body).hexdigest()
        assert "x-amz-content-sha256" in request.headers["Authorization"]


def test_google_gets_its_own_signatures_and_conditions(tank):
    objects = {}

    def storage(request):
        assert request.headers["Authorization"].startswith("GOOG4-HMAC-SHA256 ")
        assert not any(key.lower().startswith("x-amz") for key in request.headers)
        body, generation = objects.get(request.path, (b"", 0))
        if "?" in request.path:
            return Answer(body=b"<ListBucketResult></ListBucketResult>")
        if request.method == "PUT":
            if moves_latest(request):
                assert request.headers["x-goog-if-generation-match"] == str(generation)
            objects[request.path] = (request.body, generation + 7)
            return Answer()
        return Answer(200 if generation else 404, {"x-goog-generation": generation}, body)

    with Relay(storage) as relay:
        keys = {"AWS_ACCESS_KEY_ID": "GOOGKEY", "AWS_SECRET_ACCESS_KEY": "secret"}
        remote = Remote("gs://bucket/tank", env={"AWS_ENDPOINT_URL_S3": relay.url, **keys})
        for name in "ab":
            stock(tank, [name])
            remote.run(tank, "push", name)
        assert list(digests(remote.json(tank, "ls"))) == ["a", "b"]


def test_a_server_that_is_down_is_the_environment(tank):
    assert "onnect" in tank("fetch", f"http://127.0.0.1:{free_ports(1)[0]}", status=3).stderr


def test_a_terminal_gets_a_bar(tank, tmp_path):
    stock(tank, ["big"], size=SIZE)
    ours, theirs = pty.openpty()
    subprocess.run([BINARY, "push", tmp_path / "remote"], env=tank.env, stderr=theirs, check=True)
    os.close(theirs)
    with open(ours, "rb", buffering=0) as terminal:
        shown = b""
        while b"\n" not in shown:
            shown += terminal.read(1000)
    assert b"pushing [========================] 2.0 MB of 2.0 MB" in shown
