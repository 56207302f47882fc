"""Writes a directory remote as docs/store.md describes it, with none of tank's code.

Tests get artifacts of any size from it at once, and can have it write what tank never would.
"""

import hashlib
import io
import json
import zlib
from pathlib import Path

import numpy as np

MANIFEST = "application/vnd.oci.image.manifest.v1+json"
INDEX = "application/vnd.oci.image.index.v1+json"
TITLE = "org.opencontainers.image.title"
IR = b"""func.func @forward(%x: tensor<4xf32>, %table: tensor<?xf32>) -> tensor<4xf32> {
  return %x : tensor<4xf32>
}
"""


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def model_files(name, seed=0, size=1000, atol=1e-5, x=(1, 2, 3, 4), **outline):
    """An identity function, with one weight of about `size` bytes that `name` and `seed` decide."""
    table = np.random.default_rng([seed, zlib.crc32(name.encode())]).random(size // 4, np.float32)
    vector = {"dtype": "f32", "shape": [4]}
    golden = {**vector, "atol": atol, "rtol": 1e-5}
    outline = {
        "format": 1,
        "name": name,
        "function": "forward",
        "inputs": [{"name": "x", **vector}],
        "outputs": [{"name": "y", **vector}],
        "cases": [{"name": "first", "inputs": [vector], "goldens": [golden]}],
        "weights": [{"name": "table", "dtype": "f32", "shape": [len(table)]}],
        "attachments": [],
        **outline,
    }
    return {
        "artifact.json": json.dumps(outline).encode(),
        "model.mlir": IR,
        "weights/table.npy": npy(table),
        "cases/first/input_0.npy": npy(np.float32(x)),
        "cases/first/golden_0.npy": npy(np.float32(x)),
    }


def blob_path(root, digest):
    return Path(root, "blobs/sha256", digest.removeprefix("sha256:"))


def layer_of(root, manifest_digest, title):
    """The file of a stored artifact's layer."""
    layers = json.loads(blob_path(root, manifest_digest).read_bytes())["layers"]
    return blob_path(root, next(x["digest"] for x in layers if x["annotations"][TITLE] == title))


def flip_bit(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


class Folder:
    def __init__(self, root):
        self.root = Path(root)
        for part in ("blobs/sha256", "refs"):
            (self.root / part).mkdir(parents=True, exist_ok=True)

    def blob(self, media_type, data, annotations=None):
        digest = f"sha256:{hashlib.sha256(data).hexdigest()}"
        blob_path(self.root, digest).write_bytes(data)
        descriptor = {"mediaType": media_type, "digest": digest, "size": len(data)}
        return {**descriptor, "annotations": annotations} if annotations else descriptor

    def artifact(self, name, files=None, edit=None):
        """The entry of a new artifact. `edit` may change its manifest first."""
        files = files or model_files(name)
        annotations = {"tank.name": name, "tank.labels": "[]"}
        manifest = {
            "schemaVersion": 2,
            "mediaType": MANIFEST,
            "artifactType": "application/vnd.tank.artifact",
            "annotations": {**annotations, "tank.format": "1"},
            "config": self.blob("application/vnd.oci.empty.v1+json", b"{}"),
            "layers": [
                self.blob("application/vnd.tank.file", data, {TITLE: path})
                for path, data in files.items()
            ],
        }
        if edit:
            edit(manifest)
        annotations["tank.size"] = str(sum(map(len, files.values())))
        return self.blob(MANIFEST, json.dumps(manifest).encode(), annotations)

    def index(self, children, annotations=None, version="1"):
        index = {
            "schemaVersion": 2,
            "mediaType": INDEX,
            "annotations": {"tank.format": version},
            "manifests": children,
        }
        return self.blob(INDEX, json.dumps(index).encode(), annotations)

    def tag(self, children, tag="latest", **options):
        (self.root / "refs" / tag).write_text(self.index(children, **options)["digest"] + "\n")


def stock(tank, names, **options):
    """Puts models into a store, as `model_files` makes them. Gives their digests by name."""
    folder = Folder(tank.home.with_name(tank.home.name + "-source"))
    entries = {name: folder.artifact(name, model_files(name, **options)) for name in names}
    folder.tag(list(entries.values()))
    tank("fetch", folder.root)
    return {name: entry["digest"] for name, entry in entries.items()}


def digests(listing):
    """By name, from what `ls --json` gave."""
    return {entry["name"]: entry["digest"] for entry in listing["artifacts"]}
