"""Checkpoints in each form, from a folder and from a mock of the hub."""

import functools
import hashlib
import http.server
import json
import os
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from support import Tank, checkpoint
from support.zoo import generate, write_spec

SPEC = {"family": "bert", "cases": [{"name": "text", "text": "Hello, worlds!"}]}
BIN = {"name": "pytorch_model.bin", "write": torch.save}
LEGACY = {**BIN, "write": checkpoint.write_legacy}


def folder_spec(tmp_path):
    (tmp_path / "mine.yaml").write_text(json.dumps({**SPEC, "folder": "saved"}))
    return tmp_path / "mine.yaml"


def old_names(state):
    def rename(name):
        name = name.replace("LayerNorm.weight", "LayerNorm.gamma")
        return "bert." + name.replace("LayerNorm.bias", "LayerNorm.beta")

    extras = {
        "cls.predictions.bias": torch.ones(3),
        "bert.embeddings.position_ids": torch.arange(9),
    }
    return {rename(name): x for name, x in state.items()} | extras


def views_of_one_storage(state):
    """Transposed, at odd offsets, and as parameters."""
    whole = torch.cat([torch.zeros(3), *(x.t().flatten() for x in state.values())])
    parts = whole[3:].split([x.numel() for x in state.values()])
    return {
        name: torch.nn.Parameter(part.view(x.t().shape).t())
        for (name, x), part in zip(state.items(), parts, strict=True)
    }


def narrowed(dtype):
    return lambda state: {name: x.to(dtype) for name, x in state.items()}


FORMS = {
    "safetensors": ({}, None),
    "safetensors-sharded": ({"shards": 3}, None),
    "safetensors-f16": ({}, narrowed(torch.float16)),
    "safetensors-bf16": ({}, narrowed(torch.bfloat16)),
    "safetensors-old-names": ({}, old_names),
    "zip": (BIN, None),
    "zip-sharded": ({**BIN, "shards": 2}, None),
    "zip-bf16": (BIN, narrowed(torch.bfloat16)),
    "zip-views": (BIN, views_of_one_storage),
    "zip-protocol-4": ({**BIN, "write": functools.partial(torch.save, pickle_protocol=4)}, None),
    "legacy": (LEGACY, None),
    "legacy-f16": (LEGACY, narrowed(torch.float16)),
    "legacy-old-names": (LEGACY, old_names),
    "legacy-views": (LEGACY, views_of_one_storage),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_saved_weights(tank, tmp_path, form):
    options, change = FORMS[form]
    model = checkpoint.tiny_bert()
    state = change(model.state_dict()) if change else model.state_dict()
    checkpoint.save(tmp_path / "saved", model, state, **options)
    model.to(next(iter(state.values())).dtype).float()
    exported = generate(tank, folder_spec(tmp_path), tmp_path)
    assert exported.weights.keys() == model.state_dict().keys()
    for name, weight in model.state_dict().items():
        np.testing.assert_array_equal(exported.weights[name], weight)
    [case] = exported.cases
    assert case.inputs[0].tolist() == [[2, 5, 8, 6, 7, 9, 3]]
    expected = model(torch.from_numpy(case.inputs[0])).last_hidden_state.detach()
    np.testing.assert_allclose(case.goldens[0], expected, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("options", [{}, BIN, LEGACY], ids=["safetensors", "zip", "legacy"])
def test_a_damaged_file_is_named(tank, tmp_path, options):
    folder = checkpoint.save(tmp_path / "saved", checkpoint.tiny_bert(), **options)
    path = folder / options.get("name", "model.safetensors")
    whole, spec = path.read_bytes(), folder_spec(tmp_path)
    for data in [b"", whole[:9], whole[:900], whole[:-1], b"version https://git-lfs.github.com/"]:
        path.write_bytes(data)
        assert path.name in tank("gen", spec, status=2).stderr


def test_a_pickle_is_never_run(tank, tmp_path):
    class Call:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    model = checkpoint.tiny_bert()
    checkpoint.save(tmp_path / "saved", model, {**model.state_dict(), "call": Call()}, **BIN)
    spec = folder_spec(tmp_path)
    assert "calls posix.mkdir" in tank("gen", spec, status=2).stderr
    assert not (tmp_path / "made").exists()


def test_missing_and_misshapen_weights_are_named(tank, tmp_path):
    model, spec = checkpoint.tiny_bert(), folder_spec(tmp_path)
    state, name = model.state_dict(), "encoder.layer.0.output.dense.bias"
    checkpoint.save(tmp_path / "saved", model, {**state, name: torch.ones(3)})
    assert f"{name} is f32[3]" in tank("gen", spec, status=2).stderr
    del state[name]
    checkpoint.save(tmp_path / "saved", model, state)
    assert f"no weight {name}" in tank("gen", spec, status=2).stderr
    (tmp_path / "saved/model.safetensors").unlink()
    assert "no model.safetensors or pytorch_model.bin" in tank("gen", spec, status=2).stderr


# ---- The hub


class Handler(http.server.BaseHTTPRequestHandler):
    """Serves the hub's folder. As the real hub does, it sends weights from another host."""

    def do_GET(self):
        hub, is_front = self.server.hub, self.server is self.server.hub.front
        token = self.headers["Authorization"]
        hub.requests.append((is_front, self.path, token))
        path, body = hub.folder / self.path.rpartition("/")[2], b""
        if is_front and hub.token and token != f"Bearer {hub.token}":
            self.send_response(401)
        elif not path.exists() or "/owner/tiny/resolve/" not in self.path:
            self.send_response(404)
        elif is_front and path.suffix in (".safetensors", ".bin"):
            self.send_response(302)
            self.send_header("Location", f"http://localhost:{hub.back.server_port}{self.path}")
        else:
            self.send_response(200)
            body = path.read_bytes()
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        pass


class Hub:
    def __init__(self, tmp_path):
        self.tmp_path, self.requests, self.token = tmp_path, [], None
        self.folder = checkpoint.save(tmp_path / "hub", checkpoint.tiny_bert(), **BIN)
        self.weights = self.folder / BIN["name"]
        self.front, self.back = self.serve(), self.serve()

    def serve(self):
        server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        server.hub = self
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        return server

    def tank(self, name, **env):
        """A new store, with the cache that all of them share."""
        usual = {
            "HF_ENDPOINT": f"http://127.0.0.1:{self.front.server_port}/",
            "HF_TOKEN": "",
            "TANK_HTTP_RETRIES": "0",
            "XDG_CACHE_HOME": str(self.tmp_path / "cache"),
        }
        return Tank(self.tmp_path / name, usual | env)

    def spec(self, **keys):
        return write_spec(self.tmp_path, **{"repository": "owner/tiny", **SPEC, **keys})

    def digest(self):
        return "sha256:" + hashlib.sha256(self.weights.read_bytes()).hexdigest()

    def downloads(self):
        return sum(not is_front for is_front, _, _ in self.requests)


@pytest.fixture
def hub(tmp_path):
    hub = Hub(tmp_path)
    yield hub
    for server in hub.front, hub.back:
        server.shutdown()
        server.server_close()


@pytest.fixture
def dead_endpoint():
    """A port of our own on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


def test_a_download_records_its_digests_and_keeps_the_token_home(hub, tmp_path):
    hub.token = "hf_secret"
    assert "HF_TOKEN" in hub.tank("a")("gen", hub.spec(), status=3).stderr
    hub.requests.clear()
    exported = generate(hub.tank("a", HF_TOKEN=hub.token), hub.spec(revision="refs/pr/1"), tmp_path)
    assert exported.outline["provenance"]["source"]["digests"][BIN["name"]] == hub.digest()
    assert hub.requests[0][1] == "/owner/tiny/resolve/refs%2Fpr%2F1/config.json"
    seen = {(is_front, token) for is_front, _, token in hub.requests}
    assert seen == {(True, "Bearer hf_secret"), (False, None)}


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
    assert hub.downloads() == 1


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
    assert "no config.json" in tank("gen", hub.spec(repository="owner/other"), status=2).stderr
    hub.requests.clear()
    for keys in {"repository": "owner/../tiny"}, {"repository": "a b"}, {"revision": ".."}:
        assert "is not a" in tank("gen", hub.spec(**keys), status=2).stderr
    assert hub.requests == []
