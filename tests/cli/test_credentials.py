"""Logging in to registries, and where secrets may go."""

import base64
import json
import subprocess
import time
from urllib.parse import parse_qs, urlsplit

import pytest

from support import servers
from support.published import digests, stock
from support.relay import Answer, Relay, forward
from support.servers import PASSWORD, SECRET_KEY, TOKEN, USER, Remote, basic_credentials

REFRESH_TOKEN = "r3fr3sh t0k3n"
LOGIN = {"TANK_REGISTRY_USER": USER, "TANK_REGISTRY_PASSWORD": PASSWORD}


def signed_token(cert, key, scope):
    def encoded(data):
        return base64.urlsafe_b64encode(data).rstrip(b"=")

    kind, name, actions = scope.split(":")
    header = {"alg": "RS256", "typ": "JWT", "x5c": ["".join(cert.read_text().splitlines()[1:-1])]}
    claims = {"iss": "tank", "aud": "registry", "sub": USER, "exp": int(time.time()) + 600}
    claims["access"] = [{"type": kind, "name": name, "actions": actions.split(",")}]
    text = b".".join(encoded(json.dumps(part).encode()) for part in (header, claims))
    command = ["openssl", "dgst", "-sha256", "-sign", key]
    signature = subprocess.run(command, input=text, capture_output=True, check=True).stdout
    return (text + b"." + encoded(signature)).decode()


@pytest.fixture(scope="module")
def basic_registry(tmp_path_factory):
    folder = tmp_path_factory.mktemp("basic")
    with servers.registry(folder, servers.basic_auth(folder)) as server:
        yield server


@pytest.fixture(scope="module")
def bearer_registry(tmp_path_factory):
    """Anyone may pull, and USER may push."""
    folder = tmp_path_factory.mktemp("bearer")
    cert, key = servers.certificate(folder)

    def issue(request):
        form = parse_qs(request.body.decode() or urlsplit(request.path).query)
        assert form["service"] == ["registry"]
        given = request.headers["Authorization"]
        if given not in (None, f"Basic {basic_credentials()}"):
            return Answer(401)
        is_known = given or form.get("refresh_token") == [REFRESH_TOKEN]
        scope = form["scope"][0] if is_known else form["scope"][0].removesuffix(",push")
        field = "access_token" if request.method == "POST" else "token"
        return Answer(body=json.dumps({field: signed_token(cert, key, scope)}).encode())

    with Relay(issue) as service:
        token = {"realm": f"{service.url}/token", "service": "registry", "issuer": "tank"}
        with servers.registry(folder, {"token": {**token, "rootcertbundle": str(cert)}}) as server:
            yield server


def docker_config(folder, config):
    (folder / "config.json").write_text("\ufeff" + json.dumps(config, indent=1), newline="\r\n")
    return {"DOCKER_CONFIG": str(folder)}


def test_a_docker_config_that_cannot_be_read_says_why(basic_registry, tank, tmp_path):
    config = json.dumps({"auths": {"other.example": {"auth": basic_credentials()}}})
    stock(tank, ["a"])
    for saved, message in [
        (config.encode("utf-16"), "config.json is not valid JSON in UTF-8"),
        (config.encode().ljust((4 << 20) + 1), "limit of 4 MiB"),
    ]:
        (tmp_path / "config.json").write_bytes(saved)
        done = basic_registry.remote().run(
            tank, "push", env={"DOCKER_CONFIG": str(tmp_path)}, status=2
        )
        assert message in done.stderr
        assert basic_credentials() not in done.stderr


@pytest.mark.parametrize("kind", ["basic_registry", "bearer_registry"])
def test_each_way_to_log_in(kind, request, tank, worker, tmp_path):
    server = request.getfixturevalue(kind)
    host = f"127.0.0.1:{server.port}"
    helper = tmp_path / "docker-credential-vault"
    answer = json.dumps({"Username": USER, "Secret": PASSWORD})
    helper.write_text(f"#!/bin/sh\n[ \"$1 $(cat)\" = 'get {host}' ] && echo '{answer}'\n")
    helper.chmod(0o755)
    configs = [
        {"auths": {"other.example": {"auth": "eDp5"}, host: {"auth": basic_credentials()}}},
        {"auths": {f"http://{host}/v2/": {"username": USER, "password": PASSWORD}}},
        {"auths": {host: {}}, "credsStore": "vault"},
        {"credsStore": "absent", "credHelpers": {host: "vault"}},
    ]
    if kind == "bearer_registry":
        configs.append({"auths": {host: {"identitytoken": REFRESH_TOKEN}}})
    made = stock(tank, ["a"])
    for config in [None, *configs]:
        env = docker_config(tmp_path, config) if config else LOGIN
        env = {**env, "PATH": f"{tmp_path}:{tank.env['PATH']}"}
        remote = server.remote()
        remote.run(tank, "push", env=env)
        assert digests(remote.json(worker, "fetch", env=env)) == made

    assert "docker login" in remote.run(tank, "push", "--tag", "x", status=3).stderr
    remote.run(tank, "ls", status=0 if kind == "bearer_registry" else 3)
    wrong = remote.run(tank, "push", env={**LOGIN, "TANK_REGISTRY_PASSWORD": "wr0ng"}, status=3)
    assert "401" in wrong.stderr and "wr0ng" not in wrong.stderr


def test_a_token_that_expires_is_replaced(bearer_registry, tank):
    stock(tank, ["a", "b"])

    def expire_some(request):
        if len(relay.requests) in (5, 20):
            del request.headers["Authorization"]
        return forward(request, bearer_registry.port)

    with Relay(expire_some) as relay:
        relay.before(bearer_registry.remote(), bearer_registry.port).run(tank, "push", env=LOGIN)
    assert len(relay.requests) > 20


@pytest.mark.parametrize("kind", ["bearer", "user", "s3", "oci"])
def test_no_secret_follows_a_redirect_or_reaches_a_message(kind, tank):
    def front(request):
        if kind == "oci" and not request.headers["Authorization"]:
            return Answer(401, {"WWW-Authenticate": 'Basic realm="front"'})
        if not request.path.startswith("/moved"):
            return Answer(307, {"Location": "/moved"})
        return Answer(307, {"Location": f"{elsewhere.url}/store?signature=s1gn3d"})

    def ask_for_secrets(request):
        if len(elsewhere.requests) == 1:
            return Answer(503)
        return Answer(401, {"WWW-Authenticate": f'Bearer realm="{elsewhere.url}/token"'})

    with Relay(front) as origin, Relay(ask_for_secrets) as elsewhere:
        host = f"127.0.0.1:{origin.port}"
        keys = {**servers.Seaweed(origin.port).remote().env, "AWS_SESSION_TOKEN": TOKEN}
        remote = {
            "bearer": Remote(origin.url, env={"TANK_REMOTE_TOKEN": TOKEN}),
            "user": Remote(f"http://{USER}:{TOKEN}@{host}/tank?key={TOKEN}"),
            "s3": Remote("s3://tank/x", env=keys),
            "oci": Remote(f"oci://{host}/x", ("--plain-http",), LOGIN),
        }[kind]
        done = remote.run(tank, "fetch", status=3)

    assert origin.requests[-1].path == "/moved" and origin.requests[-1].headers["Authorization"]
    assert len(elsewhere.requests) == 2
    seen = "".join(f"{request.path}{request.headers}" for request in elsewhere.requests)
    assert "Authorization" not in seen and TOKEN not in seen
    assert "trying again" in done.stderr
    for secret in (TOKEN, PASSWORD, SECRET_KEY, basic_credentials(), "s1gn3d"):
        assert secret not in done.stdout + done.stderr


def test_a_secret_stays_out_of_messages_about_bad_settings(tank, tmp_path):
    with Relay(lambda request: Answer(403, body=f'{{"error": "{TOKEN}?"}}'.encode())) as relay:
        host = f"127.0.0.1:{relay.port}"
        (tmp_path / "config.json").write_text(f'{{"auths": {{"x": "{TOKEN}')
        for location, env, status in [
            (relay.url, {"TANK_REMOTE_TOKEN": TOKEN}, 3),
            (relay.url, {"TANK_REMOTE_TOKEN": f"{TOKEN}\r\nX-Injected: 1"}, 2),
            (f"oci://{USER}:{TOKEN}@{host}/x", {}, 2),
            (f"oci://{host}/x", {"DOCKER_CONFIG": str(tmp_path), "TANK_REGISTRY_USER": ""}, 2),
        ]:
            assert TOKEN not in tank("fetch", location, env=env, status=status).stderr
    assert len(relay.requests) == 1


@pytest.mark.parametrize("kind", ["basic", "refresh", "user", "query", "session"])
def test_a_secret_that_a_server_repeats_is_left_out(kind, tank, tmp_path):
    repeated = []

    def repeat(request):
        given = request.headers["x-amz-security-token"] or request.headers["Authorization"]
        if not (given := given or request.body.decode() or urlsplit(request.path).query):
            scheme = "Bearer" if kind == "refresh" else "Basic"
            return Answer(401, {"WWW-Authenticate": f'{scheme} realm="{relay.url}/token"'})
        repeated.append(given)
        body = json.dumps({"error": f"refused {given}"}).encode()
        return Answer(400, {"Warning": f'299 - "refused {given}"'}, body)

    with Relay(repeat) as relay:
        host = f"127.0.0.1:{relay.port}"
        saved = docker_config(tmp_path, {"auths": {host: {"identitytoken": REFRESH_TOKEN}}})
        keys = {**servers.Seaweed(relay.port).remote().env, "AWS_SESSION_TOKEN": TOKEN}
        remote = {
            "basic": Remote(f"oci://{host}/x", ("--plain-http",), LOGIN),
            "refresh": Remote(f"oci://{host}/x", ("--plain-http",), saved),
            "user": Remote(f"http://{USER}:{TOKEN}@{host}/tank"),
            "query": Remote(f"http://{host}/tank?key={TOKEN}"),
            "session": Remote("s3://tank/x", env=keys),
        }[kind]
        if kind == "basic":  # A HEAD has no body to quote.
            said = remote.run(tank, "fetch", "--tag", "sha256:" + "0" * 64, status=3).stderr
        else:
            said = remote.run(tank, "fetch", status=3).stderr
    assert repeated and "HTTP 400" in said and "refused" not in said
