"""What the command says of the data that a release stored, in a folder under tests/compat."""

import gzip
import hashlib
import json
import shutil

import numpy as np

from support import Tank
from support.dashboard import serve
from support.published import digests


def unpack(release, folder):
    """A copy to work on. The database is kept compressed, since most of it is empty pages."""
    shutil.copytree(release, folder)
    packed = folder / "tank/results.db.gz"
    packed.with_suffix("").write_bytes(gzip.decompress(packed.read_bytes()))
    packed.unlink()
    return folder


def digest(data):
    return hashlib.sha256(data).hexdigest()


def read_export(folder):
    """Each file by what it means, since a later release may write the same in other bytes."""

    def meaning(path):
        if path.name == "artifact.json":
            return {k: v for k, v in json.loads(path.read_text()).items() if k != "format"}
        if path.suffix != ".npy":
            return digest(path.read_bytes())
        array = np.load(path)
        return f"{array.dtype}{list(array.shape)} {digest(array.tobytes())}"

    files = sorted(path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): meaning(path) for path in files}


def read_tag(tank, tag):
    return digests(tank.json("ls", f":{tag}"))


def read_artifact(tank, ref, folder):
    tank("export", ref, folder)
    results = tank.json("run", ref, "--repeat", 0)["results"]
    return {"files": read_export(folder), "cases": {r["case"]: r["status"] for r in results}}


def read_history(home):
    """Every run, result and change, as the API gives them."""

    def whole(result):
        found = server.api(f"results/{result['id']}")
        path = found["reproducer"]
        found["reproducer"] = path and digest(server.request("GET", f"/{path.lstrip('/')}").body)
        return found

    with serve(Tank(home)) as server:
        runs = server.api("runs")["runs"]
        listed = [r for run in runs for r in server.api("results", run_id=run["run_id"])["results"]]
        changes = server.api("changes", state="all")["changes"]
        return {"runs": runs, "results": list(map(whole, listed)), "changes": changes}
