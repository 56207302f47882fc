"""One suite for every kind of remote, on real servers."""

import datetime
import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import pytest

from support import Tank, program, rounds, stateful
from support.published import Folder, digests, flip_bit, layer_of, model_files, stock
from support.servers import Remote

KINDS = ["directory", "http", "s3", "oci"]


@dataclass
class Ends:
    """Where to push, and where to fetch. They differ for HTTP, which can only be read."""

    write: Remote
    read: Remote


@pytest.fixture(params=KINDS)
def ends(request, tmp_path):
    if request.param == "http":
        folder, remote = request.getfixturevalue("nginx").remote()
        return Ends(Remote(str(folder)), remote)
    if request.param == "directory":
        remote = Remote(str(tmp_path / "shared földer"))
    elif request.param == "s3":
        remote = request.getfixturevalue("seaweed").remote()
        remote.location += "/a b+c&ö"
    else:
        remote = request.getfixturevalue("registry").remote()
    return Ends(remote, remote)


def only(*kinds):
    return pytest.mark.parametrize("ends", kinds, indirect=True)


def test_what_is_pushed_is_fetched_and_only_missing_blobs_move(ends, tank, worker):
    tank("gen", "embedding-bag-toy")
    stock(tank, ["big"], size=3_000_000)
    published = digests(tank.json("ls"))
    assert ends.write.json(tank, "push")["bytes_transferred"] > 3_000_000
    assert ends.write.json(tank, "push")["bytes_transferred"] == 0
    assert ends.read.json(worker, "ls")["artifacts"] == tank.json("ls")["artifacts"]

    assert "fetching: 3.0 MB of 3.0 MB\n" in ends.read.run(worker, "fetch").stderr
    assert digests(worker.json("ls")) == published
    assert ends.read.json(worker, "fetch")["bytes_transferred"] == 0
    worker("fsck")

    changed = stock(tank, ["big"], size=3_000_000, x=(5, 6, 7, 8))
    assert 0 < ends.write.json(tank, "push", "big")["bytes_transferred"] < 10_000
    assert 0 < ends.read.json(worker, "fetch")["bytes_transferred"] < 10_000
    assert digests(worker.json("ls")) == {**published, **changed}


def test_a_model_with_state_runs_from_a_remote(ends, tank, worker, tmp_path):
    stateful.add(tank, tmp_path / "tally")
    ends.write.run(tank, "push")
    ends.read.run(worker, "fetch")
    assert digests(worker.json("ls")) == digests(tank.json("ls"))
    assert (worker.home / "format").read_text() == "tank store 3\n"
    assert worker.json("run", "tally")["results"][0]["status"] == "pass"


def test_fetch_takes_names_globs_tags_and_digests(ends, tank, tmp_path):
    old = stock(tank, ["bag-a", "bag-b", "dlrm"])
    snapshot = ends.write.json(tank, "push", "--tag", "2026-01-01")["snapshot"]
    new = stock(tank, ["bag-a", "bag-b", "dlrm"], seed=1)
    ends.write.run(tank, "push")
    for number, (words, versions, names) in enumerate([
        (["dlrm"], new, ["dlrm"]),
        (["bag-*"], new, ["bag-a", "bag-b"]),
        (["dlrm:2026-01-01"], old, ["dlrm"]),
        (["bag-?", "--tag", "2026-01-01"], old, ["bag-a", "bag-b"]),
        ([f"dlrm@{old['dlrm']}"], old, ["dlrm"]),
        (["--tag", snapshot], old, list(old)),
    ]):  # fmt: skip
        worker = Tank(tmp_path / f"worker{number}")
        ends.read.run(worker, "fetch", *words)
        assert digests(worker.json("ls")) == {name: versions[name] for name in names}
    assert 'did you mean "dlrm"' in ends.read.run(tank, "fetch", "dlmr", status=2).stderr
    assert 'no tag "never"' in ends.read.run(tank, "fetch", "--tag", "never", status=2).stderr
    ends.read.run(tank, "fetch", f"dlrm@sha256:{'0' * 64}", status=2)
    ends.read.run(tank, "fetch", f"dlrm@{old['bag-a']}", status=2)


def test_a_tag_is_rolled_back(ends, tank):
    good = stock(tank, ["a"])
    ends.write.run(tank, "push", "--tag", "2026-01-01")
    stock(tank, ["a", "b"], seed=1)
    ends.write.run(tank, "push")
    ends.write.run(tank, "push", "--from", "2026-01-01")
    assert digests(ends.read.json(tank, "ls")) == good
    assert ends.write.json(tank, "ls")["tags"] == ["2026-01-01", "latest"]


def test_run_fetches_on_demand_and_mends_damage(ends, tank, worker):
    digest = stock(tank, ["a", "b"])["a"]
    ends.write.run(tank, "push")
    words = ["run", "a", "--remote", ends.read.location, *ends.read.options]
    worker(*words, env=ends.read.env)
    assert digests(worker.json("ls")) == {"a": digest}
    flip_bit(layer_of(worker.home, digest, "weights/table.npy"))
    worker("run", "a", status=1)
    worker(*words, env=ends.read.env)


def test_fsck_refetches(ends, tank, worker):
    made = stock(tank, ["a", "b"])
    snapshot = ends.write.json(tank, "push", "--tag", "2026-01-01")["snapshot"]
    ends.read.run(worker, "fetch", "--tag", "2026-01-01")
    blobs = worker.home / "blobs/sha256"
    layer_of(worker.home, made["a"], "weights/table.npy").unlink()
    flip_bit(layer_of(worker.home, made["b"], "weights/table.npy"))
    for digest in (made["a"], snapshot):
        flip_bit(blobs / digest.removeprefix("sha256:"))
    words = ["fsck", "--remote", ends.read.location, *ends.read.options]
    assert worker.json(*words, env=ends.read.env)["blobs_repaired"] == 4
    worker("fsck")


@only("directory", "s3", "oci")
def test_a_damaged_blob_is_never_published(ends, tank):
    before = stock(tank, ["a"])
    ends.write.run(tank, "push")
    blob = layer_of(tank.home, stock(tank, ["b"], size=2_000_000)["b"], "weights/table.npy")
    flip_bit(blob)
    assert blob.name in ends.write.run(tank, "push", status=1).stderr
    assert digests(ends.read.json(tank, "ls")) == before
    stock(tank, ["b"], size=2_000_000)
    assert ends.write.json(tank, "push")["bytes_transferred"] > 2_000_000


@only("directory", "s3")
def test_publishers_neither_mix_snapshots_nor_drop_models(ends, tmp_path):
    tanks = [Tank(tmp_path / f"publisher{i}") for i in range(6)]
    for round_ in range(rounds(1, 10)):
        made = [
            stock(tank, ["x", "y", f"own{i}-{round_}"], seed=100 * round_ + i)
            for i, tank in enumerate(tanks)
        ]
        with ThreadPoolExecutor(len(tanks)) as pool:
            list(pool.map(lambda tank: ends.write.run(tank, "push"), tanks))
        final = digests(ends.read.json(tanks[0], "ls"))
        assert len(final) == 2 + len(tanks) * (round_ + 1)
        assert (final["x"], final["y"]) in [(each["x"], each["y"]) for each in made]


@only("directory", "s3")
def test_gc_prunes_old_nights_from_a_remote(ends, tank, worker):
    today = datetime.datetime.now(datetime.UTC).date()
    tags = [str(today - datetime.timedelta(days)) for days in (30, 20, 10, 0)]
    for seed, tag in enumerate(["release", *tags]):
        stock(tank, ["a"], seed=seed, size=100_000)
        ends.write.run(tank, "push", "--tag", tag)
    assert ends.write.json(tank, "gc")["blobs_removed"] == 0
    plan = ends.write.json(tank, "gc", "--keep", 3, "--dry-run")
    assert plan["tags_removed"] == tags[:1] and 100_000 < plan["bytes_removed"] < 110_000
    assert ends.write.json(tank, "gc", "--keep", 3) == {**plan, "dry_run": False}
    assert ends.write.json(tank, "gc", "--keep-days", 15, "--keep", 1)["tags_removed"] == tags[1:2]
    assert ends.read.json(tank, "ls")["tags"] == [*tags[2:], "release"]
    for tag in [*tags[2:], "release"]:
        ends.read.run(worker, "fetch", "--tag", tag)


@only("directory", "s3", "oci")
def test_a_snapshot_too_large_for_one_index(ends, tank, worker):
    count = 1200 if ends.write.location.startswith("s3") and rounds(False, True) else 210
    folder = Folder(tank.home.with_name("source"))
    shared = model_files("any")
    names = [f"m{i}" for i in range(count)]
    folder.tag([folder.artifact(name, shared) for name in names])
    tank("fetch", folder.root)
    ends.write.run(tank, "push")
    assert digests(ends.read.json(worker, "ls")) == digests(tank.json("ls"))
    assert ends.read.json(worker, "fetch", "m7")["bytes_transferred"] < 30_000
    if not ends.write.options:
        assert ends.write.json(tank, "gc")["blobs_removed"] == 0


@only("http")
def test_http_is_read_only_and_wants_its_token_and_certificate(ends, tank):
    stock(tank, ["a"])
    ends.write.run(tank, "push")
    assert "can only be read" in ends.read.run(tank, "push", status=2).stderr
    for variable, fragment in [("TANK_REMOTE_TOKEN", "is not set"), ("SSL_CERT_FILE", "SSL")]:
        assert fragment in ends.read.run(tank, "fetch", env={variable: ""}, status=3).stderr


def test_a_bucket_says_what_is_wrong(seaweed, tank):
    stock(tank, ["a"])
    remote = seaweed.remote()
    wrong = remote.run(tank, "push", env={"AWS_SECRET_ACCESS_KEY": "wr0ng"}, status=3).stderr
    assert "SignatureDoesNotMatch" in wrong and "wr0ng" not in wrong
    remote.location = "s3://absent/x"
    assert "NoSuchBucket" in remote.run(tank, "fetch", status=2).stderr


def oras(*words):
    subprocess.run([program("oras"), *map(str, words)], check=True, capture_output=True)


def test_oras_pulls_usable_files(registry, tank, worker, tmp_path):
    tank("gen", "embedding-bag-toy")
    remote = registry.remote()
    digest = remote.json(tank, "push")["artifacts"][0]["digest"]
    pulled, exported = tmp_path / "pulled", tmp_path / "exported"
    oras("pull", "--plain-http", f"{remote.location.removeprefix('oci://')}@{digest}", "-o", pulled)
    tank("export", "embedding-bag-toy", exported)
    assert (pulled / "model.mlir").read_text() == (exported / "model.mlir").read_text()
    assert json.loads((pulled / "artifact.json").read_text())["name"] == "embedding-bag-toy"
    assert np.load(pulled / "cases/classic/pack-0.npz")["input_0"].tolist() == [1, 2, 4, 5]
    weight = np.load(pulled / "weights/pack-0.npz")["weight"]
    assert np.array_equal(weight, np.load(exported / "weights/weight.npy"))
    worker("import", pulled, "--name", "embedding-bag-toy")
    worker("run", "embedding-bag-toy")


def test_what_oras_copied_is_fetched(registry, tank, worker):
    made = stock(tank, ["a", "b"])
    source, mirror = registry.remote(), registry.remote()
    source.run(tank, "push")
    here, there = (remote.location.removeprefix("oci://") for remote in (source, mirror))
    plain = ["--from-plain-http", "--to-plain-http"]
    oras("cp", *plain, f"{here}@{made['b']}", f"{there}:one")
    oras("cp", *plain, f"{here}:latest", f"{there}:latest")
    assert digests(mirror.json(worker, "fetch", "--tag", "one")) == {"b": made["b"]}
    assert digests(mirror.json(worker, "fetch")) == made
