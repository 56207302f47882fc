"""Kills, full disks and crowds. After each the store is sound, and running again completes."""

import fcntl
import random
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import BINARY, Tank, private_mounts, rounds
from support.published import digests, layer_of, stock
from support.servers import Remote

MODELS = ["embedding-bag-toy", "dlrm-toy", "bert-tiny"]


def kill_at_random(tank, words, prepare, check, env=None):
    """SIGKILLs the command at seeded points over its whole length. Only kills that land count."""
    env = {**tank.env, **(env or {})}
    chance, landed, length = random.Random(1), 0, None
    while landed < rounds(4, 50):
        prepare()
        started = time.monotonic()
        process = subprocess.Popen([BINARY, *map(str, words)], env=env, stdout=subprocess.DEVNULL)
        if length:
            time.sleep(chance.uniform(0, length))
            process.kill()
        assert process.wait() in (0, -9)
        if process.returncode:
            landed += 1
            check()
        else:
            length = (time.monotonic() - started) * (0.9 if length else 1)


def restore(saved, folder):
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(saved, folder)


def assert_old_or_new(tank, old, new):
    tank("fsck")
    now = digests(tank.json("ls"))
    assert old.keys() <= now.keys()
    assert all(digest in (old.get(name), new.get(name)) for name, digest in now.items())


def test_gen_is_killed(tank, worker):
    old = stock(worker, ["kept", "dlrm-toy"])
    tank("gen", *MODELS)
    new = digests(tank.json("ls"))

    def check():
        assert_old_or_new(tank, old, new)
        tank("gen", *MODELS)
        assert digests(tank.json("ls")) == old | new

    kill_at_random(tank, ["gen", *MODELS], lambda: restore(worker.home, tank.home), check)


def test_fetch_is_killed(tank, worker, nginx, tmp_path):
    folder, remote = nginx.remote(secure=False)
    saved = Tank(tmp_path / "saved")
    old = stock(saved, ["kept", "a"])
    new = stock(tank, "abcdef", seed=1, size=2_000_000)
    tank("push", folder, "--tag", "2026-01-01")
    words = ["fetch", remote.location, "--tag", "2026-01-01"]

    def check():
        assert_old_or_new(worker, old, new)
        worker(*words)
        assert digests(worker.json("ls")) == old | new
        worker("fsck")

    kill_at_random(worker, words, lambda: restore(saved.home, worker.home), check)


@pytest.mark.parametrize(
    "server", [None, "registry", pytest.param("seaweed", marks=pytest.mark.full)]
)
def test_push_is_killed(server, request, tank, worker, tmp_path):
    publisher = Tank(tmp_path / "earlier")
    old = stock(publisher, ["kept", "a"])
    new = old | stock(tank, "abc", seed=1, size=1_000_000)
    base = request.getfixturevalue(server).remote() if server else Remote(str(tmp_path / "remote"))
    remote = Remote("", base.options, base.env)
    words, numbers = ["push", "", *remote.options], iter(range(10_000))

    def prepare():
        words[1] = remote.location = f"{base.location}{next(numbers)}"
        remote.run(publisher, "push")

    def check():
        shutil.rmtree(worker.home, ignore_errors=True)
        assert digests(remote.json(worker, "fetch")) in (old, new)
        remote.run(tank, "push")
        assert digests(remote.json(worker, "fetch")) == new

    kill_at_random(tank, words, prepare, check, remote.env)


def test_gc_is_killed(tank, worker, tmp_path):
    for day in range(1, 7):
        named = stock(worker, "abcdefgh", seed=day)
        worker("push", tmp_path / "remote", "--tag", f"2026-01-0{day}")
    restore(worker.home, tank.home)
    tank("gc", "--keep", 2)
    kept = tank.json("fsck")

    def check():
        assert_old_or_new(tank, named, named)
        assert tank.json("ls")["tags"][-2:] == ["2026-01-05", "2026-01-06"]
        tank("gc", "--keep", 2)
        assert tank.json("fsck") == kept

    kill_at_random(tank, ["gc", "--keep", 2], lambda: restore(worker.home, tank.home), check)


# The store is filled a page further each time, so that each write in turn is the one that fails.
FULL_DISK = """
set -eu
disk=$1 tank=$2 first=$3; shift 3
mount -t tmpfs -o size=2m tank "$disk"
for pages in $(seq 0 "$STEP" 400); do
  rm -rf "$disk"/*
  "$tank" fetch "$first" >/dev/null
  "$tank" push "$disk/remote" >/dev/null
  head -c $((($(stat -f -c %a "$disk") - pages) * 4096)) /dev/zero >"$disk/ballast"
  "$tank" "$@" >/dev/null && exit
  echo "status $?"
  "$tank" fsck >/dev/null
  "$tank" show kept >/dev/null
  rm "$disk/ballast"
  "$tank" "$@" >/dev/null
  "$tank" fsck >/dev/null
done
exit 1
"""


@pytest.mark.parametrize("command", ["gen", "fetch", "push"])
def test_a_full_disk(command, worker, tmp_path):
    first = Tank(tmp_path / "first")
    stock(first, ["kept"])
    stock(worker, "ab", seed=1, size=20_000)
    worker("push", tmp_path / "remote", "--tag", "2026-01-01")
    disk = tmp_path / "disk"
    disk.mkdir()
    words = {
        "gen": ["gen", "dlrm-toy"],
        "fetch": ["fetch", tmp_path / "remote", "--tag", "2026-01-01"],
        "push": ["push", disk / "remote", "--tank", worker.home],
    }[command]
    done = subprocess.run(
        [
            *private_mounts(),
            "bash",
            "-c",
            FULL_DISK,
            "-",
            disk,
            BINARY,
            f"{first.home}-source",
            *words,
        ],
        env={**Tank(disk / "tank").env, "STEP": str(rounds(5, 1))},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    failures = done.stdout.splitlines()
    assert set(failures) == {"status 3"}
    assert done.stderr.count("No space left on device") == len(failures) > 2


def test_eight_processes_share_one_tank(tank, worker, tmp_path):
    source = tmp_path / "source"
    nights = {}
    for day in (1, 2, 3):
        nights[day] = stock(worker, "abcd", seed=day, size=500_000)
        worker("push", source, "--tag", f"2026-01-0{day}")
    tank("gen", "dlrm-toy")
    tasks = [
        *(["fetch", source, "--tag", f"2026-01-0{day}"] for day in (1, 2, 3, 3)),
        ["gen", "dlrm-toy", "embedding-bag-toy"],
        ["gc", "--keep", 1],
        ["push", tmp_path / "mirror"],
        ["fsck"],
    ]

    def repeat(words):
        for _ in range(rounds(5, 100)):
            tank(*words)

    with ThreadPoolExecutor(len(tasks)) as pool:
        list(pool.map(repeat, tasks))
    tank("fsck")
    final = digests(tank.json("ls"))
    assert {"dlrm-toy", "embedding-bag-toy"} < final.keys()
    assert all(final[name] in [night[name] for night in nights.values()] for name in "abcd")
    Tank(tmp_path / "third")("fetch", tmp_path / "mirror")


def test_gc_waits_for_a_running_fetch(tank, worker, tmp_path):
    made = stock(worker, ["a"])
    worker("push", tmp_path / "remote")
    blob = layer_of(worker.home, made["a"], "model.mlir")
    (tank.home / "tmp").mkdir(parents=True)
    with open(tank.home / f"tmp/{blob.name}.part", "w") as partial:
        fcntl.flock(partial, fcntl.LOCK_EX)  # As another fetch would, so this one stays midway.
        fetch = subprocess.Popen([BINARY, "fetch", tmp_path / "remote"], env=tank.env)
        while fetch.poll() is None and len(list(tank.home.glob("blobs/sha256/*"))) < 3:
            time.sleep(0.01)
        gc = subprocess.Popen([BINARY, "gc"], env=tank.env, stderr=subprocess.PIPE, text=True)
        assert "waiting" in gc.stderr.readline()
    assert (fetch.wait(), gc.wait()) == (0, 0)
    assert digests(tank.json("ls")) == made
    tank("fsck")


def test_a_first_push_past_the_limit_on_file_sizes_can_be_freed(tank, tmp_path):
    stock(tank, ["a"], size=200_000)
    limited = Tank(tank.home, prefix=["prlimit", "--fsize=100000"])
    assert "File too large" in limited("push", tmp_path / "remote", status=3).stderr
    assert any((tmp_path / "remote/blobs/sha256").iterdir())
    tank("gc", tmp_path / "remote")
    assert not any(path.is_file() for path in (tmp_path / "remote").glob("*/**/*"))
