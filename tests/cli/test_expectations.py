"""Known failures, flakes, and the command that keeps their file."""

import json
import re

import numpy as np
import pytest

from support.dashboard import record, result
from support.stage import DRIFT, outcomes

ONCE = f'if mkdir "$stage/tried" 2>/dev/null; then {DRIFT}; fi'


@pytest.mark.parametrize(
    ("entry", "deed", "outcome", "runs"),
    [
        ("{model: m_a, status: mismatch}", DRIFT, "known-failure", 1),
        (
            "{model: M_A, target: g*, device: PU, status: [crash, Mismatch]}",
            DRIFT,
            "known-failure",
            1,
        ),
        ("{model: m_a, backend: command, status: fail}", "exit 1", "known-failure", 1),
        ("{model: m_a, status: crash}", DRIFT, "failure", 2),
        ("{model: m_a, driver: Mesa, status: mismatch}", DRIFT, "failure", 2),
        ("{model: m_a, case: other, status: mismatch}", DRIFT, "failure", 2),
        ("{model: m_a, status: mismatch}", "", "unexpected-pass", 1),
        ("{model: m_z, status: mismatch}", ONCE, "flake", 2),
        ("{model: m_a, flaky: true}", ONCE, "known-flake", 1),
        ("{model: m_a, flaky: true}", "", "pass", 1),
        ("{model: m_a, flaky: true, status: timeout}", DRIFT, "failure", 2),
        ("{model: m_a, status: mismatch, max_error: 0.5}", DRIFT, "known-failure", 1),
        ("{model: m_a, status: mismatch, max_error: 0.49}", DRIFT, "failure", 2),
        ("{model: m_a, flaky: true, max_error: 0.49}", ONCE, "flake", 2),
        ("{model: m_a, status: fail, max_error: 0}", "exit 1", "known-failure", 1),
        ("{model: m_a, status: crash, message: exited*7}", "exit 7", "known-failure", 1),
        ("{model: m_a, status: crash, message: exited*7}", "exit 8", "failure", 2),
        ("{model: m_a, status: crash, message: exited*7}", "", "unexpected-pass", 1),
        ("{model: m_a, status: mismatch, kernel: norm}", DRIFT, "failure", 2),
        ("{model: m_a, skip: true}", "sleep 600", "skipped", 0),
    ],
)
def test_results_are_held_against_what_is_expected(stage, entry, deed, outcome, runs):
    stage.expect(f"- {entry[:-1]}, reason: Bug 7}}")
    stage.direct(m_a=deed)
    is_red = outcome in ("failure", "unexpected-pass", "flake")
    report = stage.night(status=int(is_red))
    assert [result["outcome"] for result in report["results"]] == [outcome, "pass"]
    assert stage.started().count("m_a") == runs
    assert bool(stage.published()) != is_red
    if outcome.startswith(("known", "unexpected", "skipped")):
        assert report["results"][0]["reason"] == "Bug 7"


def returning(stage, values):
    np.save(stage.folder / "wrong.npy", np.float32(values))
    return DRIFT


def saying(words):
    return f"echo '{words}'; exit 1"


@pytest.mark.parametrize(
    ("known", "alike", "others"),
    [
        ([1, 2.11], [1, 2.2], [[1, 47000], [1, np.nan], [np.inf, 2], [1, 2, 3]]),
        ([1, np.nan], [np.nan, np.nan], [[1, 47000], [1, 2, 3]]),
        pytest.param([[1, 2]], [[1, 2]], [[1, np.nan]], marks=pytest.mark.full),
        (
            "error: /tmp/a1/x: 0x7f is no f16 [*]",
            "error: /tmp/b/x: 0xa0 is no f16 [*]",
            ["error: /tmp/a1/x: 0x7f is no f32 [*]", "error: /tmp/a1/x: 0x7f is no f16 [ab]"],
        ),
    ],
)
def test_the_entry_that_expect_writes_hides_no_other_failure(stage, known, alike, others):
    def night(failure, status):
        stage.direct(m_a=saying(failure) if isinstance(failure, str) else returning(stage, failure))
        return stage.night(status=status)["results"][0]

    stage.expect("")
    night(known, 1)
    stage.tank("expect", stage.folder / "known.yaml", "--reason", "Bug 7")
    assert night(alike, 0)["outcome"] == "known-failure"
    for other in others:
        assert night(other, 1)["reason"].startswith('not the known failure "Bug 7": it')
    assert len(stage.tank.json("expect", stage.folder / "known.yaml")["removed"]) == 1
    night(others[-1], 0)


def test_each_of_two_messages_has_its_own_entry(stage):
    entry = "- {{model: m_a, status: crash, message: {0}, reason: {0}}}\n"
    stage.expect(entry.format("lost") + entry.format("hung"))
    for words in "lost", "hung":
        stage.direct(m_a=saying(words))
        assert stage.night()["results"][0]["reason"] == words


def test_an_entry_for_one_build_does_not_excuse_the_next(stage):
    stage.expect("- {build: cc 1.*, model: m_a, status: mismatch, reason: Bug 7}")
    stage.direct(m_a=DRIFT)
    for build, status in ("1.9", 0), ("2.0", 1):
        target = stage.target(version_command=f"echo cc {build}")
        stage.configure(targets=[target], expectations="known.yaml")
        stage.night(status=status)


def test_the_job_offers_a_bound_to_an_entry_that_has_none(stage):
    stage.expect("# Ours.\n- {model: m_*, status: mismatch, reason: Bug 7}")
    stage.direct(m_a=DRIFT, m_b=DRIFT)
    said = stage.tank("nightly", stage.config).stderr
    assert said.count("on line 2 excuses any error; give it `max_error: 1`") == 1


def test_a_wrong_kernel_is_known_only_by_its_name(tank, tmp_path):
    known = tmp_path / "known.yaml"
    known.write_text("- {model: m, status: mismatch, max_error: 9, reason: From before}\n")

    def added(night, culprit, message=None):
        check = {"dispatches": 5, "culprit": culprit, "message": message}
        found = result(status="mismatch", max_abs_error=0.11, kernel_check=check, message=message)
        (tmp_path / "r.json").write_text(json.dumps(record(night, [found])))
        tank("report", "--import", tmp_path / "r.json")
        return [(e["kernel"], e["max_error"]) for e in tank.json("expect", known)["added"]]

    assert added(-5, None) == []
    assert added(-4, None, "It races, at y[3]") == [(None, 0.22)]
    assert added(-3, None, "It races, at y[7]") == []
    assert added(-2, "norm[1]") == [("norm\\[1]", 0.22)]
    assert added(-1, "norm[1]") == []
    assert added(0, "matmul") == [("matmul", 0.22)]


def test_a_model_without_goldens_fails_the_night(stage):
    ir, tensor = stage.folder / "model.mlir", stage.folder / "x.npy"
    stage.tank("import", ir, "--name", "m_b", "--input", tensor)
    assert outcomes(stage.night(status=1))["m_b"] == ("failure", "ran")


KNOWN = """\
# Our own notes.
- model: m_a  # Mended since.
  status: crash

  reason: >
    Bug 1

# This one is for another machine.
- {target: other, status: timeout, reason: Bug 2}
- model: m_[cd]
  status: mismatch
  reason: Bug 3"""


@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
def test_one_command_makes_the_file_fit_a_run_and_keeps_the_rest(stage, saved):
    stage.add("m_c", "m_d", "m_e")
    stage.expect(saved(KNOWN))
    stage.direct(m_b="echo 'error: \"a\" # [b]'; exit 1", m_c=DRIFT, m_e=ONCE)
    stage.night(status=1)
    known = stage.folder / "known.yaml"
    edit = stage.tank.json("expect", known)
    assert [entry["model"] for entry in edit["removed"]] == ["m_a"]
    added = [(entry["model"], entry["status"], entry["flaky"]) for entry in edit["added"]]
    assert added == [("m_b", "crash", False), ("m_d", "pass", False), ("m_e", "mismatch", True)]

    text = known.read_bytes().decode()
    assert text.startswith(saved("# Our own notes.\n\n\n" + KNOWN[KNOWN.index("# This") :] + "\n"))
    assert "needs no change" in stage.tank("expect", known).stdout
    assert '"a" # [b]' in stage.night()["results"][1]["reason"]


def test_a_file_that_cannot_be_edited_by_lines_is_left_alone(stage):
    text = "[{model: m_a, status: crash, reason: Bug 1}]"
    stage.expect(text)
    stage.night(status=1)
    known = stage.folder / "known.yaml"
    assert "can be edited only" in stage.tank("expect", known, status=2).stderr
    assert "no run" in stage.tank("expect", known, "--run-id", "other", status=2).stderr
    assert known.read_text() == text


SHARK = '''\
acme/Tiny-Bert,linalg,torch,1e-2,1e-3,default,None,True,False,TRUE,"Wrong, ""badly""",""

resnet7,stablehlo,tf,1e-2,1e-3,default,nhcw-nhwc,False,False,False,"","macos"
gpt0,stablehlo,tf,1e-2,1e-3,tf_hf,None,False,True,False,"",""
'''


def test_sharks_csv_becomes_expectations(tank, tmp_path):
    csv, known = tmp_path / "all_models.csv", tmp_path / "known.yaml"
    csv.write_bytes(("\ufeff" + SHARK.replace("\n", "\r\n")).encode())
    added = tank.json("expect", known, "--shark", csv)["added"]
    assert [(e["model"], e["backend"] or e["target"], e["reason"]) for e in added] == [
        ("acme_Tiny-Bert_torch?(_BS*)", "iree-cpu", 'Wrong, "badly"'),
        ("acme_Tiny-Bert_torch?(_BS*)", "iree-vulkan", 'Wrong, "badly"'),
        ("gpt0_tf?(_BS*)", "*cuda*", "SHARK expects it to fail."),
    ]
    assert tank.json("expect", known, "--shark", csv)["added"] == []
    csv.write_text(SHARK.replace("False,True", "False,Maybe"))
    assert 'csv:4: cell 9 is "Maybe"' in tank("expect", known, "--shark", csv, status=2).stderr


def test_sharks_entries_match_its_folders_of_any_batch_size(stage):
    stage.add("gpt0_tf", "gpt0_tf_BS8", "gpt0_tflite")
    stage.direct(gpt0_tf=DRIFT, gpt0_tf_BS8="exit 1")
    (stage.folder / "all.csv").write_text(SHARK)
    stage.tank("expect", stage.folder / "known.yaml", "--shark", stage.folder / "all.csv")
    stage.configure(models="gpt*", expectations="known.yaml", targets=[stage.target("my-cuda")])
    assert [r["outcome"] for r in stage.night()["results"]] == [*["known-failure"] * 2, "pass"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("model: m_a", "known.yaml:1: expectations are a list"),
        ("- model: m_a\n  status: mismatched\n  reason: r", ':2: .*did you mean "mismatch"'),
        ("- {model: m_a, status: infra, reason: r}", "cannot be expected"),
        ("- {model: m_a, status: [pass, crash], reason: r}", "flaky"),
        ("- {model: m_a, status: crash}", "needs a reason"),
        ("- {model: m_a, reason: r}", "needs a status"),
        ("- {status: fail, reason: r}", "needs a model"),
        ("- model:\n  target: gpu\n  skip: true\n  reason: r", ":1: model is empty"),
        ("- {message: lost, status: fail, reason: r}", "needs a model"),
        ("- {model: m, status: fail, max_error: , reason: r}", "max_error is empty"),
        ("- {model: m, status: fail, max_error: .nan, reason: r}", "max_error .*a number"),
        ("- {model: m, status: fail, max_error: -1, reason: r}", "at least 0"),
        ("- {model: m, status: crash, max_error: 1, reason: r}", "only for the status mismatch"),
        ("- {model: m, skip: true, message: lost, reason: r}", "not a skip"),
        ("- {modle: m_a, status: fail, reason: r}", 'did you mean "model"'),
    ],
)
def test_a_wrong_entry_is_refused_with_its_line(tank, tmp_path, text, message):
    (tmp_path / "known.yaml").write_text(text)
    (tmp_path / "n.yaml").write_text("expectations: known.yaml\ntargets: {name: a, device: x}")
    error = tank("nightly", tmp_path / "n.yaml", status=2).stderr
    assert re.search(message, error) and re.search(r"known\.yaml:\d+: ", error), error
