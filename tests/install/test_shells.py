"""The man page under groff and mandoc, and completion at the prompts of bash and zsh."""

import os
import pty
import re
import shutil
import subprocess

import pytest

from support import BINARY, ROOT, Tank, program

BUILD = BINARY.parent
PROMPT = b"<ready>"


def options_by_command(tank):
    commands = re.findall(r"^  (\w+) ", tank("--help").stdout, re.MULTILINE)
    assert "nightly" in commands
    helps = {command: tank(command, "--help").stdout for command in commands}
    found = {name: re.findall(r"(?m)^  (--[\w-]+) ", text) for name, text in helps.items()}
    assert all("--help" in options for options in found.values())
    return found


def test_the_man_page_is_clean_and_has_every_option(tank):
    page = BUILD / "tank.1"
    for check in (
        [program("groff"), "-man", "-ww", "-z"],
        [program("mandoc"), "-Tlint", "-Wwarning"],
    ):
        done = subprocess.run([*check, page], capture_output=True, text=True)
        assert (done.returncode, done.stdout + done.stderr) == (0, "")
    text = subprocess.check_output(["groff", "-man", "-Tascii", "-P-cbou", page], text=True)
    common, *sections = re.split(r"^   tank (?=\w)", text, flags=re.MULTILINE)
    sections = {section.split()[0]: section for section in sections}
    for command, options in options_by_command(tank).items():
        listed = re.findall(r"^ +(--[\w-]+)", common + sections[command], re.MULTILINE)
        assert set(options) <= set(listed)


def test_the_man_page_has_every_variable_of_ours():
    sources = [path for path in ROOT.glob("*/**/*.[ch]") if not path.is_relative_to(ROOT / "tests")]
    code = "".join(path.read_text() for path in sources if not path.is_relative_to(BUILD))
    listed = re.findall(r"TANK_\w+", (BUILD / "tank.1").read_text())
    assert set(re.findall(r'"(TANK_\w+)"', code)) == set(listed)


class Shell:
    """An interactive shell on a terminal."""

    def __init__(self, command, folder, env):
        self.folder = folder
        self.terminal, other_end = pty.openpty()
        streams = dict.fromkeys(["stdin", "stdout", "stderr"], other_end)
        self.process = subprocess.Popen(
            command, cwd=folder, env=env, start_new_session=True, **streams
        )
        os.close(other_end)

    def type(self, keys):
        """Enters a line, and waits until the prompt that follows it."""
        os.write(self.terminal, keys.encode() + b"; echo '<do''ne>'\n")
        seen = b""
        while PROMPT not in seen.partition(b"<done>")[2]:
            seen += os.read(self.terminal, 4096)

    def complete(self, keys):
        """The words that a line has after these keys, tabs among them."""
        self.type(f"{keys}\x01printf '%s\\n' >../words \x05")
        return (self.folder.parent / "words").read_text().splitlines()


@pytest.fixture(scope="module", params=["bash", "zsh"])
def shell(request, tmp_path_factory):
    home = tmp_path_factory.mktemp(request.param)
    work = home / "work"
    (work / "my folder").mkdir(parents=True)
    (work / "my input.npy").touch()
    Tank(home / "tank")("gen", "dlrm-toy")
    Tank(home / "other")("gen", "embedding-bag-toy")
    shutil.copy(BUILD / "tank.zsh", home / "_tank")
    command, start = {
        "bash": (["--norc"], f". '{BUILD}/tank.bash'"),
        "zsh": (["-f"], "bindkey -e; fpath+=(~); autoload compinit; compinit -uD"),
    }[request.param]
    env = {"PATH": f"{BUILD}:/usr/bin:/bin", "HOME": str(home), "TANK_HOME": str(home / "tank")}
    env |= {"TERM": "xterm", "PS1": PROMPT.decode()}
    shell = Shell([program(request.param), *command, "-i"], work, env)
    shell.type(start)
    yield shell
    shell.process.kill()
    shell.process.wait()
    os.close(shell.terminal)


@pytest.mark.parametrize(
    ("keys", "last_word"),
    [
        ("tank nig\t", "nightly"),
        ("tank --v\t", "--version"),
        ("tank gen minilm-r\t", "minilm-reranker"),
        ("tank gen my\\ i\t", "my input.npy"),
        ("tank run d\t", "dlrm-toy"),
        ("tank run --json dlrm-toy:old --case a d\t", "dlrm-toy"),
        ("tank run --case d\t", "d"),
        ("tank run --tank ~/other e\t", "embedding-bag-toy"),
        ("tank run --tank=~/other e\t", "embedding-bag-toy"),
        ("tank run --input=my\\ i\t", "--input=my input.npy"),
        ("tank export dlrm-toy d\t", "d"),
        ("tank export dlrm-toy m\tx", "my folder/x"),
        ("tank push s3://bucket/tank d\t", "dlrm-toy"),
        ("tank ls --output-d\t", "--output-d"),
    ],
)
def test_tab_completes(shell, keys, last_word):
    assert shell.complete(keys)[-1] == last_word


def test_tab_knows_every_command_and_option(shell, tank):
    # Tab puts a space after a word that it knows, unless the word starts a longer one.
    for command, options in options_by_command(tank).items():
        whole = [one for one in options if sum(other.startswith(one) for other in options) == 1]
        keys = "".join(f"{option}\tx " for option in whole)
        words = [word for option in whole for word in (option, "x")]
        assert shell.complete(f"tank {command}\t{keys}") == ["tank", command, *words]
