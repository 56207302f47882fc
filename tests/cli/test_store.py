"""ls, show, export, diff, rm, fsck and gc, and what a hostile remote may send."""

import json
import os
import subprocess

import numpy as np
import pytest

from support import BINARY, private_mounts
from support.published import (
    IR,
    TITLE,
    Folder,
    blob_path,
    digests,
    flip_bit,
    layer_of,
    model_files,
    stock,
)


def test_ls_show_and_export(tank, tmp_path):
    assert tank.json("ls") == {"artifacts": [], "tags": []} and not tank.home.exists()
    tank("gen", "embedding-bag-toy", "dlrm-toy")
    assert list(digests(tank.json("ls", "emb*"))) == ["embedding-bag-toy"]
    shown = tank.json("show", "embedding-bag-toy")
    assert shown["provenance"]["lowered"] == {"bag": 1}
    text = tank("show", f"embedding-bag-toy@{shown['digest']}").stdout
    assert "offsets: i64[batch]" in text and "lowered:\n    bag: 1" in text
    assert 'did you mean "dlrm-toy"' in tank("show", "dlrm-tyo", status=2).stderr
    assert "matches 2 models" in tank("show", "*", status=2).stderr

    tank("export", "embedding-bag-toy", tmp_path / "out")
    weight = np.load(tmp_path / "out/weights/weight.npy")
    golden = np.load(tmp_path / "out/cases/classic/golden_0.npy")
    np.testing.assert_allclose(golden, [weight[1], weight[[2, 4, 5]].sum(0)], atol=1e-6)
    tank("export", "embedding-bag-toy", tmp_path / "one", "--case", "ragged")
    assert os.listdir(tmp_path / "one/cases") == ["ragged"]


def test_fsck_finds_every_fault_and_export_refuses_damage(tank, tmp_path):
    made = stock(tank, ["a", "b", "c", "d"])
    damaged, missing, shared = (
        layer_of(tank.home, made[name], title)
        for name, title in [
            ("a", "weights/table.npy"),
            ("b", "weights/table.npy"),
            ("c", "model.mlir"),
        ]
    )
    flip_bit(damaged)
    assert damaged.name in tank("export", "a", tmp_path / "out", status=1).stderr
    assert not (tmp_path / "out").exists()
    missing.unlink()
    shared.write_bytes(b"")
    stray = blob_path(tank.home, "f" * 64)
    stray.write_text("stray")
    (tank.home / "names/d").write_text("{")
    faults = tank.json("fsck", status=1)["faults"]
    assert {fault["digest"]: (fault["kind"], fault["needed_by"]) for fault in faults} == {
        f"sha256:{damaged.name}": ("damaged", ["a"]),
        f"sha256:{missing.name}": ("missing", ["b"]),
        f"sha256:{shared.name}": ("damaged", ["a", "b", "c"]),
        f"sha256:{stray.name}": ("damaged", []),
        None: ("unreadable", ["d"]),
    }
    assert "nothing was removed" in tank("gc", status=1).stderr
    tank("rm", "d")
    assert tank.json("fsck", "--remote", f"{tank.home}-source")["blobs_repaired"] == 4


def test_gc_keeps_what_names_and_retained_nights_need(tank, tmp_path):
    nights = ["2026-01-01", "2026-01-02", "2026-01-03"]
    for seed, night in enumerate(nights):
        stock(tank, ["a", "b"], seed=seed, size=100_000)
        tank("push", tmp_path / "remote", "--tag", night)
    stock(tank, ["c"], size=100_000)
    assert tank.json("gc")["bytes_removed"] < 10_000
    before = sorted(tank.home.rglob("*"))
    plan = tank.json("gc", "--keep", 2, "--dry-run")
    assert sorted(tank.home.rglob("*")) == before
    assert plan["tags_removed"] == nights[:1] and plan["bytes_removed"] // 100_000 == 2
    assert tank.json("gc", "--keep", 2) == {**plan, "dry_run": False}
    tank("rm", "b:2026-01-02")
    assert list(digests(tank.json("ls", "--tag", nights[1]))) == ["a"]
    assert tank.json("gc")["bytes_removed"] // 100_000 == 1
    tank("rm", "[ab]")
    tank("export", "a:2026-01-03", tmp_path / "out")
    tank("rm", ":2026-01-02")
    assert tank.json("gc", tank.home, "--keep", 0)["bytes_removed"] // 100_000 == 3
    tank("fsck")
    tank("rm", "c")
    tank("gc")
    assert not os.listdir(tank.home / "blobs/sha256")


def test_gc_leaves_a_folder_that_is_no_remote_alone(tank, tmp_path):
    blob = Folder(tmp_path / "other").blob("text/plain", b"somebody's")["digest"]
    assert "no tags" in tank("gc", tmp_path / "other", status=2).stderr
    tank("gc", "--tank", tmp_path / "other")
    assert blob_path(tmp_path / "other", blob).exists()


def test_a_tag_is_not_rolled_back_to_a_night_that_lacks_a_blob(tank, tmp_path):
    old = stock(tank, ["a"])
    tank("push", tmp_path / "remote", "--tag", "2026-01-01")
    new = stock(tank, ["a"], seed=1)
    tank("push", tmp_path / "remote")
    layer_of(tmp_path / "remote", old["a"], "weights/table.npy").unlink()
    assert "missing" in tank("push", tmp_path / "remote", "--from", "2026-01-01", status=1).stderr
    assert digests(tank.json("ls", tmp_path / "remote")) == new


def test_diff_says_what_changed(tank, tmp_path):
    folder = Folder(tmp_path / "remote")
    changed = model_files("a", seed=1, atol=0.5, x=(1, 2, 3, 4.5), provenance={"seed": 1})
    changed["model.mlir"] = IR.replace(b"  return", b"  // New.\n  return")
    old = folder.artifact("a", model_files("a", provenance={"seed": 0}))
    folder.tag([old, folder.artifact("gone"), folder.artifact("same")], "2026-01-01")
    folder.tag(
        [folder.artifact("a", changed), folder.artifact("new"), folder.artifact("same")],
        "2026-01-02",
    )
    for night in ("2026-01-01", "2026-01-02"):
        tank("fetch", folder.root, "--tag", night)

    (model,) = tank.json("diff", "a:2026-01-01", "a")["artifacts"]
    found = {(each["part"], each["item"]): each["detail"] for each in model["differences"]}
    assert found.pop(("weights", "table")).startswith("250 of 250 elements")
    assert found == {
        ("ir", None): "first at line 2; 3 -> 4 lines",
        ("inputs", "first/x"): "1 of 4 elements, most at [3]: 4 -> 4.5",
        ("goldens", "first/y"): "1 of 4 elements, most at [3]: 4 -> 4.5",
        ("tolerance", "first/y"): "atol 1e-05, rtol 1e-05 -> atol 0.5, rtol 1e-05",
        ("provenance", "seed"): "0 -> 1",
    }
    models = tank.json("diff", ":2026-01-01", "2026-01-02")["artifacts"]
    changes = {each["name"]: each["change"] for each in models}
    assert changes == {"a": "changed", "gone": "removed", "new": "added"}
    assert "weights" in tank("diff", "gone", "new").stdout
    assert tank.json("diff", "same", "same:2026-01-01") == {"same": True, "artifacts": []}


def set_layer(**changes):
    return lambda manifest: manifest["layers"][2].update(changes)


@pytest.mark.parametrize(
    ("edit", "fragment"),
    [
        (set_layer(annotations={TITLE: "../escaped"}), "not a safe path"),
        (set_layer(size=1 << 40), "the limit is 256 MiB"),
        (set_layer(size=-1), "the limit is 256 MiB"),
        (set_layer(digest="sha256:../../escaped"), "not a digest"),
        (lambda manifest: manifest.update(layers=manifest["layers"] * 2000), "8192 layers"),
        (lambda manifest: manifest["annotations"].update({"tank.name": "b"}), "that of b"),
        (lambda manifest: manifest.update(padding=" " * (5 << 20)), "the limit is 4 MiB"),
    ],
)
def test_a_bad_manifest_is_refused(tank, tmp_path, edit, fragment):
    folder = Folder(tmp_path / "remote")
    folder.tag([folder.artifact("a", edit=edit)])
    assert fragment in tank("fetch", folder.root, status=2).stderr
    assert not tank.json("ls")["artifacts"]


def test_a_bad_snapshot_is_refused(tank, tmp_path):
    folder = Folder(tmp_path / "remote")
    bomb = [folder.artifact("a")]
    for _ in range(3):
        bomb = [folder.index(bomb, {"tank.branch": "0"})] * 200
    for children, fragment in [
        ([folder.artifact("../escaped")], "cannot be a name"),
        ([folder.artifact("a")] * 2, "two entries called a"),
        (bomb, "past the limits"),
    ]:
        folder.tag(children)
        assert fragment in tank("fetch", folder.root, status=2).stderr


def test_no_name_leads_export_out_of_its_folder(tank, tmp_path):
    folder = Folder(tmp_path / "remote")
    out = tmp_path / "deep/down/out"
    files = model_files("dots")
    outline = json.loads(files["artifact.json"])
    outline["weights"][0]["name"] = "../../escaped"
    files["artifact.json"] = json.dumps(outline).encode()
    files["weights/%2E.%2F..%2Fescaped.npy"] = files.pop("weights/table.npy")
    paths = ["../escaped", str(tmp_path / "escaped")]
    attached = [
        folder.artifact(f"m{i}", model_files(f"m{i}", attachments=[path]))
        for i, path in enumerate(paths)
    ]
    folder.tag([folder.artifact("dots", files), *attached])
    tank("fetch", folder.root)
    tank("export", "dots", out)
    for name in ("m0", "m1"):
        assert "not a safe path" in tank("export", name, out, status=2).stderr
    assert [path.parent for path in tmp_path.rglob("*escaped*")] == [out / "weights"]


def test_a_store_is_published_in_place(tank, worker):
    made = stock(tank, ["a"], size=100_000)
    assert "`tank push` makes one" in worker("fetch", tank.home, status=2).stderr
    assert tank.json("push", tank.home)["bytes_transferred"] < 1000
    assert digests(worker.json("fetch", tank.home)) == made


def test_a_read_only_store_serves_every_command_that_reads(tank, tmp_path):
    stock(tank, ["a", "b"])
    script = """set -e; tank=$1; mount --bind -o ro "$TANK_HOME" "$TANK_HOME"
        ! "$tank" rm a || exit 1
        "$tank" ls; "$tank" show a; "$tank" diff a b; "$tank" fsck; "$tank" gc --dry-run
        "$tank" export a out; "$tank" push remote --tag 2026-01-01; "$tank" run a"""
    command = [*private_mounts(), "bash", "-c", script, "-", BINARY]
    done = subprocess.run(command, cwd=tmp_path, env=tank.env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
