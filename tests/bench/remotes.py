"""Pushing and fetching, beside oras on the same registry; and the store at scale."""

import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from support import BINARY, ROOT, Tank, program, servers
from support.published import Folder, model_files
from support.relay import Relay, forward

ROUNDS = 5


def seconds(action, *args, **options):
    started = time.perf_counter()
    action(*args, **options)
    return time.perf_counter() - started


def empty(*folders):
    """Also writes out what the last step left in memory, so that the next does not pay for it."""
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)
    subprocess.run(["sync", "--file-system", folders[0].parent], check=True)


def oras(*words, cwd=None):
    command = [program("oras"), *map(str, words), "--plain-http"]
    subprocess.run(command, cwd=cwd, check=True, capture_output=True)


def beside_oras(work, tank, registry):
    """oras moves the files that `tank export` writes, and also tank's own, packed layers."""
    files, layers, worker = work / "files", work / "layers", Tank(work / "worker")
    remote = registry.remote()
    name = remote.location.removeprefix("oci://")
    tank("export", "minilm-l12", files)
    digest = remote.json(tank, "push", "minilm-l12")["artifacts"][0]["digest"]
    oras("pull", f"{name}@{digest}", "-o", layers)

    def oras_steps(folder):
        paths = [path.relative_to(folder) for path in folder.rglob("*") if path.is_file()]
        return (
            lambda: oras("push", f"{name}:plain", *paths, cwd=folder),
            lambda: oras("pull", f"{name}:plain", "-o", worker.home),
        )

    contenders = {
        "tank": (
            lambda: remote.run(tank, "push", "minilm-l12"),
            lambda: remote.run(worker, "fetch"),
        ),
        "oras, plain files": oras_steps(files),
        "oras, tank's layers": oras_steps(layers),
    }
    times = {label: ([], []) for label in contenders}
    for _ in range(ROUNDS):
        for label, steps in contenders.items():
            empty(registry.folder / "data")
            for step, samples in zip(steps, times[label], strict=True):
                empty(worker.home)
                samples.append(seconds(step))
    for index, verb in enumerate(["push", "fetch"]):
        ours = statistics.median(times["tank"][index])
        for label, pair in times.items():
            median, low, high = (f(pair[index]) for f in (statistics.median, min, max))
            ratio = "" if label == "tank" else f"; tank is {median / ours:.1f} times as fast"
            print(
                f"cold {verb} of MiniLM, {label}: {median:.2f} s ({low:.2f} to {high:.2f}){ratio}"
            )


def increments(work, tank, registry):
    remote, worker = registry.remote(), Tank(work / "worker")
    count = len(remote.json(tank, "push")["artifacts"])
    remote.run(worker, "fetch")
    with Relay(lambda request: forward(request, registry.port)) as relay:
        relay.before(remote, registry.port).run(worker, "fetch")
    moved = sum(len(str(each.headers)) + each.answered_bytes for each in relay.requests)
    print(f"{count} unchanged models fetched again: {moved} bytes, headers included")

    spec = work / "minilm-l12.yaml"
    spec.write_text(
        (ROOT / "tank/zoo" / spec.name).read_text().replace("Hello, World", "Hello, Moon")
    )
    tank("gen", spec)
    pushed = remote.json(tank, "push", "minilm-l12")
    moved, size = pushed["bytes_transferred"], pushed["artifacts"][0]["size_bytes"]
    print(f"one case of MiniLM changed: {moved} bytes pushed, {moved / size:.2%} of the artifact")


def peak_megabytes(tank, remote, command):
    words = [program("time"), "-f", "%M", BINARY, command, remote.location, *remote.options]
    done = subprocess.run(words, env=tank.env | remote.env, capture_output=True, check=True)
    return int(done.stderr.split()[-1]) * 1024 / 1e6


def memory(work, remotes):
    tank, worker = Tank(work / "large"), Tank(work / "worker")
    tank("gen", "dlrm-kaggle")
    for kind, remote in remotes.items():
        empty(worker.home)
        push, fetch = peak_megabytes(tank, remote, "push"), peak_megabytes(worker, remote, "fetch")
        print(f"peak memory for dlrm-kaggle, {kind}: push {push:.0f} MB, fetch {fetch:.0f} MB")
    empty(worker.home, tank.home)


def scale(work, nginx):
    source, tank, worker = Folder(work / "source"), Tank(work / "many"), Tank(work / "worker")
    names = [f"model-{i}" for i in range(10_000)]
    source.tag([source.artifact(name, model_files(name, size=64)) for name in names])
    tank("fetch", source.root)
    folder, remote = nginx.remote(secure=False)
    tank("push", folder)
    for label, step in {
        "ls": lambda: tank("ls"),
        "ls over HTTP": lambda: remote.run(worker, "ls"),
        "fetch of one over HTTP": lambda: remote.run(worker, "fetch", "model-7777"),
    }.items():
        samples = []
        for _ in range(ROUNDS):
            empty(worker.home)
            samples.append(seconds(step))
        print(f"with 10,000 artifacts, {label}: {1e3 * statistics.median(samples):.0f} ms")


def main():
    with tempfile.TemporaryDirectory() as temporary:
        work = Path(temporary)
        for name in ("registry", "seaweed", "nginx"):
            (work / name).mkdir()
        tank = Tank(work / "tank")
        tank("gen")
        with servers.registry(work / "registry") as registry:
            beside_oras(work, tank, registry)
            increments(work, tank, registry)
            with servers.seaweed(work / "seaweed") as seaweed:
                folder = servers.Remote(str(work / "folder"))
                memory(work, {"folder": folder, "S3": seaweed.remote(), "OCI": registry.remote()})
        with servers.nginx(work / "nginx") as nginx:
            scale(work, nginx)
