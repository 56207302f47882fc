"""What the OCI distribution spec lets a registry do, and Debian's does not, played by a relay."""

import hashlib
import json
import ssl
from urllib.parse import parse_qs, urlsplit
from urllib.request import Request, urlopen

import pytest

from support import servers
from support.published import digests, stock
from support.relay import Answer, Relay, forward
from support.servers import PASSWORD, USER, Remote

LOGIN = {"TANK_REGISTRY_USER": USER, "TANK_REGISTRY_PASSWORD": PASSWORD}


@pytest.fixture
def relay(registry, tank):
    """`remote` leads through it, and has had a push of `made`."""
    with Relay(lambda request: forward(request, registry.port)) as relay:
        relay.forward, relay.made = relay.script, stock(tank, ["a"])
        relay.remote = relay.before(registry.remote(), registry.port)
        relay.remote.run(tank, "push")
        relay.requests.clear()
        yield relay


def errors(status, code, **more):
    return Answer(status, body=json.dumps({"errors": [{"code": code, **more}]}).encode())


def test_a_repository_follows_the_grammar(tank, registry):
    stock(tank, ["a"])
    for name in "a..b", "a//b", "-a", "a_", "a___b", "a/../b", "A":
        assert "a repository is" in registry.remote(name).run(tank, "push", status=2).stderr
    registry.remote("a__b/c--d.e").run(tank, "push")


def test_tags_are_read_to_the_last_page(relay, tank):
    def page(tags, link=()):
        return Answer(headers={"Link": list(link)}, body=json.dumps({"tags": tags}).encode())

    pages = {
        "": page(["a"], ['<?last=z>; rel="prev", <?last=a>; rel="next"']),
        "last=a": page(None, ['<?next=z>; rel="prev"', "<?last=b>; rel=next"]),
        "last=b": page(["c"], ['<?next=z>; rel="prev"']),
    }
    relay.script = lambda r: (
        pages[urlsplit(r.path).query] if "/list" in r.path else relay.forward(r)
    )
    assert relay.remote.json(tank, "ls")["tags"] == ["a", "c"]
    for answer, message in [
        (errors(404, "NAME_UNKNOWN"), "NAME_UNKNOWN"),
        (pages["last=a"], "has no end"),
    ]:
        pages["last=b"] = answer
        done = relay.remote.run(tank, "ls", "--json")
        assert message in done.stderr and json.loads(done.stdout)["tags"] == []


@pytest.mark.parametrize("digest", [[], "sha512:" + "0" * 128])
def test_a_tag_is_read_without_a_digest_that_we_can_use(relay, worker, digest):
    def script(request):
        answer = relay.forward(request)
        answer.headers["Docker-Content-Digest"] = digest
        return answer

    relay.script = script
    assert digests(relay.remote.json(worker, "fetch")) == relay.made


def test_a_docker_image_is_not_replaced(relay, tank):
    kind = "application/vnd.docker.distribution.manifest.v2+json"
    config = {"digest": f"sha256:{hashlib.sha256(b'{}').hexdigest()}", "size": 2}
    image = json.dumps({"schemaVersion": 2, "mediaType": kind, "config": config, "layers": []})
    url = f"{relay.url}/v2/{relay.remote.location.split('/', 3)[3]}/manifests/image"
    urlopen(Request(url, image.encode(), {"Content-Type": kind}, method="PUT")).close()

    def hide_other_types(request):
        is_hidden = request.path.endswith("/image") and request.method != "PUT"
        if is_hidden and kind not in request.headers["Accept"]:
            return errors(404, "MANIFEST_UNKNOWN")
        return relay.forward(request)

    relay.script = hide_other_types
    assert "not made by tank" in relay.remote.run(tank, "push", "--tag", "image", status=2).stderr
    with urlopen(Request(url, headers={"Accept": kind})) as kept:
        assert kept.read().decode() == image


def test_a_refusal_gives_the_registrys_reason_and_is_not_tried_again(relay, tank):
    for answer, message in [
        (errors(412, "PRECONDITION", message="it is\x1b[2J\nimmutable"), "it is [2J immutable"),
        (errors(409, "DENIED"), "HTTP 409 (DENIED)"),
        (errors(403, "DENIED", detail=[1]), "not allowed for this account"),
    ]:
        relay.requests.clear()
        relay.script = lambda r, answer=answer: answer if r.method == "PUT" else relay.forward(r)
        assert message in relay.remote.run(tank, "push", "--tag", "x", env=LOGIN, status=3).stderr
        assert sum(request.method == "PUT" for request in relay.requests) == 1


def test_each_warning_is_shown_once(relay, worker):
    def warn(request):
        answer = relay.forward(request)
        answer.headers["Warning"] = ['299 - "It moves in May"', '299 - "Quota"', '110 - "Stale"']
        return answer

    relay.script = warn
    said = relay.remote.run(worker, "fetch").stderr
    assert [said.count(text) for text in ("It moves in May", "Quota", "Stale")] == [1, 1, 0]


def test_a_token_is_asked_for_as_the_challenge_says(relay, tank, worker):
    """Among other schemes, with a scope of the registry's own, and no second chance to push."""

    def script(request):
        if request.path.startswith("/token"):
            scopes = parse_qs(urlsplit(request.path).query)["scope"]
            token = "push" if scopes[0].endswith(",push") else "pull"
            answer = {"token": "", "access_token": token if "aws" in scopes else "useless"}
            return Answer(body=json.dumps(answer).encode())
        token = request.headers["Authorization"]
        if token == "Bearer push" or (token == "Bearer pull" and request.method in ("GET", "HEAD")):
            return relay.forward(request)
        schemes = ['Basic realm="x"', f'Bearer realm="{relay.url}/token",scope="aws"']
        return errors(403, "DENIED") if token else Answer(401, {"WWW-Authenticate": schemes})

    relay.script = script
    relay.remote.run(tank, "push", "--from", "latest", "--tag", "x", env=LOGIN)
    assert digests(relay.remote.json(worker, "fetch", "--tag", "x")) == relay.made


def test_an_upload_may_go_to_another_host_which_gets_no_credentials(relay, tank, worker):
    made = relay.made | stock(tank, ["b"])

    def offload(request):
        if not request.headers["Authorization"]:
            return Answer(401, {"WWW-Authenticate": 'Basic realm="x"'})
        answer = relay.forward(request)
        if request.method == "POST":
            answer.headers["Location"] = answer.headers["Location"].replace(relay.url, other.url)
        return answer

    with Relay(relay.forward) as other:
        relay.script = offload
        relay.remote.run(tank, "push", env=LOGIN)
    assert {request.headers["Authorization"] for request in other.requests} == {None}
    assert digests(relay.remote.json(worker, "fetch", env=LOGIN)) == made


def test_an_upload_does_not_leave_tls(registry, tank, tmp_path):
    """The registry, behind a proxy that does not say that it ends TLS, names http:// places."""
    stock(tank, ["a"])
    cert, key = servers.certificate(tmp_path)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(cert, key)
    proxy = Relay(lambda request: forward(request, registry.port))
    proxy.socket = context.wrap_socket(proxy.socket, server_side=True)
    with proxy:
        plain = proxy.before(registry.remote(), registry.port)
        remote = Remote(plain.location, env={**plain.env, "SSL_CERT_FILE": str(cert)})
        assert "X-Forwarded-Proto" in remote.run(tank, "push", status=3).stderr


def test_a_registry_that_refuses_our_media_types_gets_no_layer(relay, registry, tank):
    """As GitLab's does."""
    detail = "unknown media type: application/vnd.tank.artifact"
    refusal = errors(400, "MANIFEST_INVALID", message="manifest invalid", detail=detail)
    relay.script = lambda r: refusal if b"vnd.tank" in r.body else relay.forward(r)
    said = relay.before(registry.remote(), registry.port).run(tank, "push", status=3).stderr
    assert detail in said and "a bucket or another registry" in said
    assert [r.body for r in relay.requests if r.method == "PUT" and "/blobs/" in r.path] == [b"{}"]
