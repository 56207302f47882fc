"""Ctrl-C, typed at a real terminal."""

import fcntl
import os
import pty
import signal
import subprocess
import termios
import threading
import uuid
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from support import Tank, program
from support.published import digests, stock
from support.relay import Relay, forward
from support.stage import DRIFT, outcomes, wait_for


def processes_with(setting):
    def has_it(path):
        with suppress(OSError):
            return setting.encode() in path.read_bytes()

    return [path for path in Path("/proc").glob("[0-9]*/environ") if has_it(path)]


@contextmanager
def interrupted(tank, tmp_path, *words, status=-signal.SIGINT):
    """Runs the command at a terminal, and types Ctrl-C when the block ends. Gives what is shown."""
    mark = uuid.uuid4().hex
    scratch = tmp_path / f"tmp-{mark}"
    scratch.mkdir()
    ours, theirs = pty.openpty()
    settings = termios.tcgetattr(ours)
    shown = bytearray()

    def take_terminal():
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        fcntl.ioctl(0, termios.TIOCSCTTY, 0)

    def read_terminal():
        with suppress(OSError):
            while data := os.read(ours, 4096):
                shown.extend(data)

    process = subprocess.Popen(
        [*tank.command, *words],
        env=tank.env | {"TMPDIR": str(scratch)},
        **dict.fromkeys(["stdin", "stdout", "stderr"], theirs),
        start_new_session=True,
        preexec_fn=take_terminal,
    )
    os.close(theirs)
    reader = threading.Thread(target=read_terminal)
    reader.start()
    try:
        yield shown
        assert processes_with(mark)
        os.write(ours, b"\x03")
        assert process.wait(120) == status
        wait_for(lambda: not processes_with(mark))
        assert list(scratch.iterdir()) == []
        assert termios.tcgetattr(ours) == settings
    finally:
        process.kill()
        process.wait()
        reader.join()
        os.close(ours)
    assert list(tmp_path.rglob(".tmp-*")) == []


HANG = 'touch "$stage/hangs"; sleep 600 & wait'


def test_a_run(stage, tmp_path):
    stage.direct(m_a=HANG)
    command = " ".join(stage.target()["run_command"])
    with interrupted(
        stage.tank, tmp_path, "run", "m_a", "--backend=command", "--run-command", command
    ):
        wait_for((stage.folder / "hangs").exists)


def test_a_job_goes_on_where_it_stopped(stage, tmp_path):
    stage.direct(m_b=HANG)
    with interrupted(stage.tank, tmp_path, "nightly", stage.config):
        wait_for((stage.folder / "hangs").exists)
    assert stage.started() == ["m_a", "m_b"]
    stage.direct(m_b="")
    assert outcomes(stage.night()) == {"m_a": ("pass", "pass"), "m_b": ("pass", "pass")}
    assert stage.started() == ["m_b"]


def test_a_job_during_triage(stage, tmp_path):
    """The job itself runs a failure twice, so the third run is triage's."""
    stage.configure(triage_budget=600)
    stage.direct(m_a=f'{DRIFT}; [ "$(grep -c "start m_a" "$stage/log")" -lt 3 ] || {{ {HANG}; }}')
    with interrupted(stage.tank, tmp_path, "nightly", stage.config) as shown:
        wait_for((stage.folder / "hangs").exists)
    assert b"Triaging m_a" in shown


def test_an_import_during_conversion(stage, tmp_path):
    python = stage.script("python", f'#!/bin/sh\nstage="{stage.folder}"; {HANG}\n')
    stage.tank.env["TANK_PYTHON"] = str(python)
    kind = "tensor<2xf32>"
    body = f"%y = stablehlo.abs %x : {kind}\nreturn %y : {kind}"
    (tmp_path / "m.mlir").write_text(f"func.func @f(%x: {kind}) -> {kind} {{ {body} }}")
    words = "import", tmp_path / "m.mlir", "--name=m", "--input", stage.folder / "x.npy"
    with interrupted(stage.tank, tmp_path, *words):
        wait_for((stage.folder / "hangs").exists)


def test_a_fetch_clears_its_bar_and_resumes(tank, worker, nginx, tmp_path):
    made = stock(tank, ["big"], size=2_000_000)
    folder, remote = nginx.remote(secure=False)
    tank("push", folder)

    def stall(request):
        answer = forward(request, nginx.port)
        return replace(answer, stop_at=1_500_000, stalls=True) if len(answer.body) > 1e6 else answer

    def kept_bytes():
        return max((path.stat().st_size for path in worker.home.glob("tmp/*part")), default=0)

    with Relay(stall) as relay:
        location = relay.before(remote, nginx.port).location
        with interrupted(worker, tmp_path, "fetch", location) as shown:
            wait_for(lambda: b"fetching [" in shown and kept_bytes() > 1_000_000)
    assert b"\r\x1b[K" in shown.rpartition(b"fetching [")[2]
    assert remote.json(worker, "fetch")["bytes_transferred"] < 1_100_000
    assert digests(worker.json("ls")) == made


def test_an_export_finishes_the_files_that_it_has_begun(tank, tmp_path):
    stock(tank, ["a"])
    slow_disk = [program("strace"), "-fo/dev/null", "--inject=fsync:delay_enter=500ms"]
    out = tmp_path / "out"
    with interrupted(Tank(tank.home, prefix=slow_disk), tmp_path, "export", "a", out):
        wait_for(lambda: any(out.rglob(".tmp-*")))


def test_a_server_stops_in_good_order(tank, tmp_path):
    with interrupted(tank, tmp_path, "serve", "--listen=127.0.0.1:0", status=0) as shown:
        wait_for(lambda: b"Serving" in shown)
