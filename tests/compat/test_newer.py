"""What a later release has stored is refused by name, and left as it is, byte for byte."""

import json
import re
import shutil
import sqlite3
from contextlib import closing

from support import ROOT, Tank
from support.dashboard import pack, record, result, serve
from support.published import Folder, model_files, stock

FORMATS = re.findall(r"(\w+)_FORMAT = (\d+)", (ROOT / "tank/base/format.h").read_text())
NEXT = {kind: int(version) + 1 for kind, version in FORMATS}
NIGHT = "2026-01-01"


def refusal(kind):
    return f"has format {NEXT[kind]}, and this tank reads up to {NEXT[kind] - 1}; use a newer tank"


def contents(folder, scratch=()):
    """Lock files are empty, and a writer takes its lock before it reads."""
    files = (path for path in folder.rglob("*") if not path.name.endswith(("lock", *scratch)))
    return {path: path.is_file() and path.read_bytes() for path in files}


def refuse_all(tank, folder, commands, message, scratch=()):
    before = contents(folder, scratch)
    for words in commands:
        assert message in tank(*words, status=2, timeout=300).stderr, words
        assert contents(folder, scratch) == before, words


def raise_format(manifest):
    manifest["annotations"]["tank.format"] = str(NEXT["MANIFEST"])


def users_of_results(tmp_path):
    (tmp_path / "record.json").write_text(json.dumps(record(0, [result()])))
    return [
        ["report"],
        ["report", "--import", tmp_path / "record.json"],
        ["report", "--acknowledge", "1", "--note", "fine"],
        ["expect", tmp_path / "known.yaml"],
        ["serve", "--listen", "127.0.0.1:0"],
        ["nightly"],
    ]


def test_a_tank(tank, worker, tmp_path):
    stock(tank, ["a"])
    stock(worker, ["b"])
    tank("export", "a", tmp_path / "a")
    worker("push", remote := tmp_path / "remote")
    (tank.home / "format").write_text(f"tank store {NEXT['STORE']}\n")
    commands = [
        *([name] for name in ("ls", "gc", "fsck", "devices")),
        *([name, "a"] for name in ("show", "rm", "run", "triage")),
        *([name, remote] for name in ("push", "fetch")),
        ["diff", "a", "a"],
        ["gen", "embedding-bag-toy"],
        ["import", tmp_path / "a"],
        ["export", "a", tmp_path / "again"],
        ["run", tmp_path / "a/model.mlir", "--profile"],
        *users_of_results(tmp_path),
    ]
    refuse_all(tank, tank.home, commands, refusal("STORE"))
    refuse_all(
        worker,
        tank.home,
        [[name, tank.home] for name in ("ls", "push", "fetch", "gc")],
        refusal("STORE"),
    )


def test_a_snapshot_on_a_remote(tank, tmp_path):
    stock(tank, ["a"])
    folder = Folder(remote := tmp_path / "remote")
    folder.tag([folder.artifact("old")])
    folder.tag([folder.artifact("new")], NIGHT, version=str(NEXT["MANIFEST"]))
    commands = [
        *([name, remote, "--tag", NIGHT] for name in ("ls", "fetch", "push")),
        ["push", remote, "--from", "latest", "--tag", NIGHT],
        ["push", remote, "--from", NIGHT],
        ["run", f"new:{NIGHT}", "--remote", remote],
        ["gc", remote],
        ["gc", remote, "--keep", "0"],
    ]
    refuse_all(tank, remote, commands, refusal("MANIFEST"))


def test_a_damaged_night_still_expires(tank, tmp_path):
    folder = Folder(tmp_path / "remote")
    folder.tag([folder.artifact("old")])
    (folder.root / "refs" / NIGHT).write_text(f"sha256:{'0' * 64}\n")
    assert tank.json("gc", folder.root, "--keep", "0")["tags_removed"] == [NIGHT]


def test_a_snapshot_in_a_tank(tank, tmp_path):
    stock(tank, ["a"])
    tank("push", remote := tmp_path / "remote", "--tag", NIGHT)
    folder = Folder(tank.home)
    folder.tag([folder.artifact("new")], NIGHT, version=str(NEXT["MANIFEST"]))
    commands = [
        *([name, f":{NIGHT}"] for name in ("ls", "rm", "run")),
        ["rm", f"new:{NIGHT}"],
        ["fetch", remote, "--tag", NIGHT],
        ["fsck"],
        ["fsck", "--remote", remote],
        ["gc"],
        ["gc", "--keep", "0"],
    ]
    refuse_all(tank, tank.home, commands, refusal("MANIFEST"))


def test_a_manifest(tank, worker, tmp_path):
    stock(tank, ["a"])
    entry = Folder(tank.home).artifact("new", edit=raise_format)
    (tank.home / "names/new").write_text(json.dumps(entry))
    commands = [
        *([name, "new"] for name in ("show", "run", "triage", "rm")),
        ["export", "new", tmp_path / "new"],
        ["diff", "a", "new"],
        ["push", tmp_path / "elsewhere"],
        ["fsck"],
        ["gc"],
    ]
    refuse_all(tank, tank.home, commands, refusal("MANIFEST"))

    folder = Folder(remote := tmp_path / "remote")
    folder.tag([folder.artifact("new", edit=raise_format), folder.artifact("old")])
    refuse_all(worker, remote, [["fetch", remote], ["gc", remote]], refusal("MANIFEST"))
    assert [entry["name"] for entry in worker.json("ls")["artifacts"]] == ["old"]


def test_an_outline(tank, tmp_path):
    stock(tank, ["new"], format=NEXT["OUTLINE"])
    for path, data in model_files("new", format=NEXT["OUTLINE"]).items():
        (tmp_path / "new" / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "new" / path).write_bytes(data)
    commands = [
        *([name, "new"] for name in ("show", "run", "triage")),
        ["export", "new", tmp_path / "again"],
        ["import", tmp_path / "new"],
    ]
    refuse_all(tank, tmp_path, commands, refusal("OUTLINE"))


def test_a_job_never_passes_over_a_newer_model(stage):
    folder = Folder(stage.remote)
    folder.tag([folder.artifact("m_new", edit=raise_format)])
    stage.configure(mode="consume")
    [found] = stage.night(status=3)["results"]
    assert refusal("MANIFEST") in found["message"]


def test_a_database(tank, tmp_path):
    commands = users_of_results(tmp_path)
    tank(*commands[1])
    with closing(sqlite3.connect(tank.home / "results.db")) as connection:
        connection.execute(f"PRAGMA user_version = {NEXT['RESULTS']}")
        crashed = Tank(shutil.copytree(tank.home, tmp_path / "crashed"))
    refuse_all(tank, tank.home, commands, refusal("RESULTS"))

    # Here the version is only in the log, which SQLite reads through an index that it rebuilds.
    assert (crashed.home / "results.db-wal").stat().st_size
    refuse_all(crashed, crashed.home, commands, refusal("RESULTS"), scratch=["-shm"])


def test_a_database_that_is_migrated_under_a_server(tank):
    with (
        serve(tank, "token") as server,
        closing(sqlite3.connect(tank.home / "results.db")) as connection,
    ):
        connection.execute(f"PRAGMA user_version = {NEXT['RESULTS']}")
        assert (
            refusal("RESULTS") in server.post("records", record(0, [result()]), status=422)["error"]
        )
        assert connection.execute("SELECT * FROM runs").fetchall() == []


def test_a_record(tank, tmp_path):
    (records := tmp_path / "records").mkdir()
    (records / "new.json.gz").write_bytes(pack(record(0, [result()], format=NEXT["RECORD"])))
    refuse_all(tank, records, [["report", "--import", records, "--check"]], refusal("RECORD"))
    assert "no runs" in tank("report", status=2).stderr


def test_a_record_waits_in_the_outbox_for_a_newer_server(stage, worker):
    env = {"TANK_SERVER_TOKEN": "token", "TANK_HTTP_RETRIES": "0"}
    with serve(worker, "token") as server:
        stage.configure(server=server.url)
        stage.night(env=env)
        [outbox] = (stage.tank.home / "outbox").iterdir()
        (waiting := outbox / "0.json.gz").write_bytes(
            data := pack(record(0, [], format=NEXT["RECORD"]))
        )
        assert refusal("RECORD") in stage.tank("nightly", stage.config, env=env, status=3).stderr
    assert waiting.read_bytes() == data


def test_files_that_users_write_have_no_key_passed_over(stage):
    stage.night()
    stage.expect("- {model: m_a, status: crash, reason: why, until: 2030}\n")
    (spec := stage.folder / "spec.yaml").write_text("{family: embedding, until: 2030}")
    (job := stage.folder / "job.yaml").write_text("{targets: [], until: 2030}")
    commands = [
        ["expect", stage.folder / "known.yaml"],
        ["nightly", stage.config],
        ["nightly", job],
        ["gen", spec],
    ]
    refuse_all(stage.tank, stage.folder, commands, message='"until"')
