"""Downloads from a mock of the hub, which answers as the hub's own client expects."""

import hashlib
import re
import shutil
import socket
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import unquote

import numpy as np
import pytest
import torch
from huggingface_hub import hf_hub_download

from support import Tank, checkpoint
from support.onnx_files import save_external
from support.relay import Answer, Relay
from support.zoo import generate, write_spec

SPEC = {"family": "bert", "cases": [{"name": "text", "text": "Hello, worlds!"}]}
BIN = {"name": "pytorch_model.bin", "write": torch.save}
FIRST, SECOND = "1" * 40, "2" * 40


def refusal(status, code, message=""):
    return Answer(status, {"X-Error-Code": code, "X-Error-Message": message})


class Hub:
    """Has owner/tiny. It redirects twice: small files to a path of its own, weights to a CDN."""

    def __init__(self, tmp_path):
        self.tmp_path, self.token = tmp_path, None
        self.folder = checkpoint.save(tmp_path / "hub", checkpoint.tiny_bert(), **BIN)
        self.weights = self.folder / BIN["name"]
        self.commits = {FIRST: self.folder}
        self.branches = dict.fromkeys(["main", "refs/pr/1", "v1.0+cpu"], FIRST)
        self.front, self.cdn = Relay(self.resolve), Relay(self.send)

    def send(self, request):
        commit, name = re.search("/([0-9a-f]{40})/([^?]*)", unquote(request.path)).groups()
        return Answer(
            headers={"ETag": f'"{"e" * 64}"'}, body=(self.commits[commit] / name).read_bytes()
        )

    def resolve(self, request):
        if request.path.startswith("/api/resolve-cache/"):
            return self.send(request)
        repository, revision, name = re.fullmatch("/(.*)/resolve/(.*?)/(.*)", request.path).groups()
        token = request.headers["Authorization"]
        if repository != "owner/tiny" or (self.token and token != f"Bearer {self.token}"):
            return refusal(404 if token else 401, "RepoNotFound")
        commit = self.branches.get(unquote(revision), revision)
        if commit not in self.commits:
            return refusal(404, "RevisionNotFound")
        if not (path := self.commits[commit] / unquote(name)).exists():
            return refusal(404, "EntryNotFound")
        is_large = path.suffix in (".safetensors", ".bin", ".onnx", ".onnx_data")
        place = self.cdn.url if is_large else "/api/resolve-cache"
        digest = (hashlib.sha256 if is_large else hashlib.sha1)(path.read_bytes()).hexdigest()
        headers = {"X-Repo-Commit": commit, "X-Linked-ETag": f'"{digest}"'}
        return Answer(
            302 if is_large else 307, {**headers, "Location": f"{place}/{commit}/{name}?s=s1gn3d"}
        )

    def tank(self, name, **env):
        """A new store, with the cache that all of them share."""
        usual = {
            "HF_ENDPOINT": f"{self.front.url}/",
            **dict.fromkeys(["HF_TOKEN", "HF_HOME", "HF_HUB_CACHE", "HF_HUB_OFFLINE"], ""),
            "TANK_HTTP_RETRIES": "0",
            "XDG_CACHE_HOME": str(self.tmp_path / "cache"),
        }
        return Tank(self.tmp_path / name, usual | env)

    def spec(self, **keys):
        return write_spec(self.tmp_path, **{"repository": "owner/tiny", **SPEC, **keys})

    def digest(self):
        return "sha256:" + hashlib.sha256(self.weights.read_bytes()).hexdigest()


@pytest.fixture
def hub(tmp_path):
    hub = Hub(tmp_path)
    with hub.front, hub.cdn:
        yield hub


@pytest.fixture
def dead_endpoint():
    """A port of our own on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


def test_a_download_records_its_digests_and_keeps_the_token_home(hub, tmp_path):
    hub.token = "hf_secret"
    assert "HF_TOKEN" in hub.tank("a")("gen", hub.spec(), status=3).stderr
    hub.front.requests.clear()
    exported = generate(
        hub.tank("a", HF_TOKEN=f"{hub.token}\r\n"), hub.spec(revision="refs/pr/1"), tmp_path
    )
    assert exported.outline["provenance"]["source"]["digests"][BIN["name"]] == hub.digest()
    assert hub.front.requests[0].path == "/owner/tiny/resolve/refs%2Fpr%2F1/config.json"
    for server, token in (hub.front, "Bearer hf_secret"), (hub.cdn, None):
        assert {request.headers["Authorization"] for request in server.requests} == {token}


def test_the_token_of_a_login_is_used(hub, tmp_path):
    hub.token = "hf_saved"
    (tmp_path / "hf").mkdir()
    (tmp_path / "hf/token").write_text(f"{hub.token}\n")
    tank = hub.tank("a", HF_HOME=str(tmp_path / "hf"))
    tank("gen", hub.spec(), env={"HF_HUB_DISABLE_IMPLICIT_TOKEN": "1"}, status=3)
    tank("gen", hub.spec())


def test_offline_the_downloads_of_the_hubs_own_client_serve(hub, tmp_path):
    offline = hub.tank("a", HF_HOME=str(tmp_path / "hf"), HF_HUB_OFFLINE="True")
    assert "HF_HUB_OFFLINE" in offline("gen", hub.spec(), status=3).stderr
    assert not hub.front.requests

    def with_size(request):
        answer = hub.resolve(request)
        if (path := hub.folder / request.path.split("/")[-1]).exists():
            answer.headers["X-Linked-Size"] = path.stat().st_size
        return answer if request.method == "GET" else Answer(200, answer.headers)

    hub.front.script = with_size
    for file in hub.folder.iterdir():
        hf_hub_download(
            "owner/tiny", file.name, endpoint=hub.front.url, cache_dir=tmp_path / "hf/hub"
        )
    hub.front.requests.clear()
    [made] = offline.json("gen", hub.spec())["artifacts"]
    assert not hub.front.requests

    shutil.rmtree(tmp_path / "hf")
    hub.front.script = hub.resolve
    assert hub.tank("b").json("gen", hub.spec())["artifacts"][0]["digest"] == made["digest"]


def test_the_cache_needs_no_network(hub, dead_endpoint):
    offline = hub.tank("offline", HF_ENDPOINT=dead_endpoint)
    assert "owner/tiny" in offline("gen", hub.spec(), status=3).stderr
    [first] = hub.tank("online").json("gen", hub.spec())["artifacts"]
    assert offline.json("gen", hub.spec())["artifacts"][0]["digest"] == first["digest"]


def test_processes_share_one_download(hub):
    spec = hub.spec()
    with ThreadPoolExecutor() as pool:
        reports = list(pool.map(lambda k: hub.tank(f"tank-{k}").json("gen", spec), range(6)))
    assert len({report["artifacts"][0]["digest"] for report in reports}) == 1
    assert len(hub.cdn.requests) == 1


def test_a_damaged_cache_is_downloaded_again(hub, tmp_path):
    hub.tank("a")("gen", hub.spec())
    [cached] = (tmp_path / "cache").rglob(BIN["name"])
    cached.write_bytes(cached.read_bytes()[:-1] + b"?")
    hub.tank("b")("gen", hub.spec())
    assert cached.read_bytes() == hub.weights.read_bytes()


def test_pins_are_held(hub):
    tank, pinned = hub.tank("a"), hub.digest()
    tank("gen", hub.spec(digests={BIN["name"]: pinned}))
    with hub.weights.open("ab") as file:
        file.write(b"\0")
    message = tank("gen", hub.spec(digests={BIN["name"]: "sha256:" + "0" * 64}), status=2).stderr
    assert hub.digest() in message and "pinned to sha256:000" in message
    checkpoint.save(hub.folder, checkpoint.tiny_bert(), **BIN)
    message = hub.tank("b")("gen", hub.spec(digests={"config.jsno": pinned}), status=2).stderr
    assert 'did you mean "config.json"' in message


def test_bad_names(hub):
    tank = hub.tank("a")
    for keys in {"repository": "owner/../tiny"}, {"repository": "a b"}, {"revision": ".."}:
        assert "is not a" in tank("gen", hub.spec(**keys), status=2).stderr
    assert hub.front.requests == []


def test_each_refusal_is_told_from_a_missing_file_and_is_not_remembered(hub):
    tank, other = hub.tank("a"), {"repository": "owner/other"}
    assert "check the name" in tank("gen", hub.spec(**other), status=3).stderr
    assert (
        "check the name" in tank("gen", hub.spec(**other), status=2, env={"HF_TOKEN": "x"}).stderr
    )
    assert 'no branch, tag or commit "v2"' in tank("gen", hub.spec(revision="v2"), status=2).stderr
    disabled = {"X-Error-Message": "Access to this resource is disabled."}
    for answer, message in [
        (refusal(401, "GatedRepo"), "accept its terms"),
        (refusal(403, "GatedRepo", "Your request awaits a review"), "awaits a review"),
        (Answer(403, disabled), "is disabled"),
        (Answer(200, {"Content-Type": "text/html"}, b"<h1>Log in</h1>"), "gave a web page"),
    ]:
        hub.front.script = lambda r, answer=answer: answer if "vocab" in r.path else hub.resolve(r)
        assert message in tank("gen", hub.spec(), status=3).stderr
    hub.front.script = hub.resolve
    for answer, message in (Answer(404), "HTTP 404"), (Answer(body=b"other"), "arrived damaged"):
        hub.cdn.script = lambda request, answer=answer: answer
        said = tank("gen", hub.spec(), status=3).stderr
        assert message in said and "s1gn3d" not in said
    hub.cdn.script = hub.send
    tank("gen", hub.spec())
    tank("gen", hub.spec(revision="v1.0+cpu"))


def test_all_shards_come_from_one_commit_while_the_branch_moves(hub, tmp_path):
    model = checkpoint.tiny_bert()
    checkpoint.save(hub.folder, model, shards=2)
    later = {name: x + 1 for name, x in model.state_dict().items()}
    hub.commits[SECOND] = checkpoint.save(tmp_path / "later", model, later, shards=2)

    def move_and_fail(request):
        hub.branches["main"] = SECOND
        return hub.send(request) if "model-0" in request.path else Answer(503)

    hub.cdn.script = move_and_fail
    tank = hub.tank("a")
    tank("gen", hub.spec(), status=3)
    hub.cdn.script = hub.send
    del hub.commits[FIRST]
    assert f"no longer has commit {FIRST}" in tank("gen", hub.spec(), status=2).stderr
    hub.commits[FIRST] = hub.folder
    weights = generate(tank, hub.spec(), tmp_path).weights
    assert all((weights[name] == x.numpy()).all() for name, x in model.state_dict().items())


def test_a_rate_limit_is_waited_out_unless_that_is_long(hub):
    tank = hub.tank("a", TANK_HTTP_RETRIES="1")
    hub.front.script = lambda request: Answer(429, {"RateLimit": '"resolvers";r=0;t=3599'})
    assert "a wait of 60 minutes" in tank("gen", hub.spec(), status=3).stderr
    assert len(hub.front.requests) == 1

    def limit_once(request):
        hub.front.script = hub.resolve
        return Answer(429, {"RateLimit": '"resolvers"; r=0; t=0'})

    hub.front.script = limit_once
    assert "trying again in 1.0 s" in tank("gen", hub.spec()).stderr


@pytest.fixture
def onnx_spec(hub, tmp_path):
    """Writes specs that import a model with external data from the hub."""
    save_external(hub.folder / "onnx/my model.onnx", np.arange(6, dtype=np.float32))
    usual = {"family": "import", "repository": "owner/tiny", "source": "onnx/my model.onnx"}
    return lambda **keys: write_spec(tmp_path, "public", **usual | keys)


def test_an_import_names_a_file_with_its_revision_and_digest(hub, onnx_spec, dead_endpoint):
    digests = {
        f"onnx/{path.name}": "sha256:" + hashlib.sha256(path.read_bytes()).hexdigest()
        for path in hub.folder.glob("onnx/*")
    }
    spec, tank = onnx_spec(revision=FIRST, digests=digests), hub.tank("online")
    [made] = tank.json("gen", spec)["artifacts"]
    assert tank.json("run", "public")["results"][0]["status"] == "pass"
    recorded = tank.json("show", "public")["provenance"]["hub"]
    assert recorded == {"repository": "owner/tiny", "revision": FIRST, "digests": digests}
    offline = hub.tank("offline", HF_ENDPOINT=dead_endpoint)
    assert offline.json("gen", spec)["artifacts"][0]["digest"] == made["digest"]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"digests": {"onnx/my model.onnx_data": "sha256:" + "0" * 64}}, "pinned to sha256:000"),
        ({"digests": {"my model.onnx": "sha256:" + "0" * 64}}, "is not among its files"),
        ({"source": "onnx/other.onnx"}, "the hub has no onnx/other.onnx"),
        ({"source": "onnx/../../up.onnx"}, "is not a file's name"),
        ({"repository": None, "revision": "main"}, "`revision` needs a `repository`"),
    ],
)
def test_an_import_from_the_hub_is_refused_whole(hub, onnx_spec, keys, message):
    tank = hub.tank("a")
    assert message in tank("gen", onnx_spec(**keys), status=2).stderr
    assert tank.json("ls")["artifacts"] == []
