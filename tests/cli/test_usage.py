"""Help, and what any command says of a mistake."""

import json
import re

import pytest

from support.published import stock


def test_every_command_has_help_with_an_example(tank):
    names = re.findall(r"^  (\w+) ", tank("--help").stdout, re.MULTILINE)
    assert {"gen", "run", "nightly"} <= set(names)
    for name in names:
        assert re.search(rf"Example:\n.*tank {name}\b", tank(name, "--help").stdout)


def test_an_unknown_command_is_bad_usage(tank):
    assert 'no command "frobnicate"' in tank("frobnicate", status=2).stderr


@pytest.mark.parametrize(
    ("words", "status"),
    [
        ("frobnicate", 2),
        ("ls --frobnicate", 2),
        ("show", 2),
        ("gen absent", 2),
        ("import absent.mlir --name m", 2),
        ("ls absent", 2),
        ("show absent", 2),
        ("diff m_a absent", 2),
        ("export m_a out --format zip", 2),
        ("rm absent", 2),
        ("run m_* --case absent", 2),
        ("push remote absent", 2),
        ("fetch ./absent", 2),
        ("nightly --mode sideways", 2),
        ("expect known.yaml", 2),
        ("fsck --remote ftp://127.0.0.1", 2),
        ("gc --keep many", 2),
        ("report", 2),
        ("serve --listen nonsense", 2),
        ("triage m_*", 2),
        ("devices", 3),
    ],
)
def test_an_error_is_one_json_document_too(tank, tmp_path, words, status):
    env = {"VK_DRIVER_FILES": str(tmp_path / "none.json")} if status == 3 else {}
    stock(tank, ["m_a", "m_b"])
    done = tank(*words.split(), "--json", status=status, cwd=tmp_path, env=env)
    lines = json.loads(done.stdout)["error"].splitlines()
    assert lines and all(line in done.stderr for line in lines)


def test_a_first_mistake_is_answered_with_what_to_do(tank, tmp_path):
    (archive := tmp_path / "model.pt2").touch()
    assert "`tank import`" in tank("run", archive, status=2).stderr
    assert "one of vulkan, " in tank("run", "m", "--backend=cuda", status=2).stderr
    tank("gen", "embedding-bag-toy")
    absent = tank("run", "embedding-bag-toy", "--device=absent", status=3).stdout
    assert absent.count("infra") == 3 and absent.count("no Vulkan device matches") == 1
