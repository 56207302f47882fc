"""Bounds, warnings, kernel checks and triage's findings, from a record to each form of report."""

import csv

from support.dashboard import record, result, serve
from support.simulation import bound
from support.stage import DRIFT

CHECK = {"dispatches": 48, "coverage": 0.5, "used": 0.25, "culprit": None, "message": None}


def all_forms(tank, folder, found):
    """What each form of report says of a run with that one result."""
    with serve(tank, "token") as server:
        server.send(record(0, [found]))
        pages = ["index.html", "result/1.html", "run/night0.html", "model/m.html"]
        forms = {page: server.text(f"/{page}") for page in pages}
        forms["api"] = server.api("results/1")
    files = {kind: folder / kind for kind in ("junit", "markdown", "csv")}
    forms["text"] = tank("report", *(f"--{kind}={path}" for kind, path in files.items())).stdout
    [forms["json"]] = tank.json("report")["results"]
    return forms | {kind: path.read_text() for kind, path in files.items()}


def test_what_a_pass_is_worth_is_kept_and_shown(tank, tmp_path):
    fixed = bound("z", 1e-5) | {"calibrated": False, "rms": None, "sensitivity": None}
    details = {
        "bounds": [
            bound("y", 5e-6) | {"open_elements": 3, "widened": True},
            fixed | {"widened": False},
        ],
        "warning": "zeros would pass",
        "kernel_check": CHECK,
        "check": "kernels",
        "cached": True,
    }
    forms = all_forms(tank, tmp_path, result(**details))
    for form in "api", "json":
        assert {key: forms[form][key] for key in details} == details
    for form in "text", "markdown", "csv", "result/1.html", "model/m.html":
        assert "zeros would pass" in forms[form], form
    assert "! warning</span> 50%" in forms["run/night0.html"]
    assert "<dt>compilation<dd>cached" in forms["result/1.html"]
    [row] = csv.DictReader(forms["csv"].splitlines())
    assert (row["cached"], row["check"]) == ("true", "kernels")


def test_a_search_that_ran_out_of_time_names_no_culprit(tank, tmp_path):
    triage = {"complete": False, "verdict": "kernel", "summary": "One of 9 operations."}
    triage |= {"culprit": {"name": "a-guess"}, "suspects": {"name": "layers 3 to 5"}}
    forms = all_forms(tank, tmp_path, result(status="mismatch", message="wrong", triage=triage))
    for form in "text", "junit", "markdown", "result/1.html":
        assert "Incomplete" in forms[form], form
    assert "Triage: <b>incomplete</b>" in forms["index.html"]
    assert "<dt>Suspects<dd>layers 3 to 5" in forms["result/1.html"]
    assert not any("a-guess" in form for form in forms.values() if isinstance(form, str))


def test_the_page_gives_the_bound_that_would_hold_and_where_an_overflow_began(tank, tmp_path):
    first = {"name": "scores", "index": "[3]", "value": "inf", "overflow": True}
    triage = {
        "verdict": "rounding",
        "bound": {"output": "y", "atol": 0.02, "rtol": 0.001},
        "first_non_finite": first | {"before": [{"name": "query", "largest": 61000}]},
    }
    page = all_forms(tank, tmp_path, result(status="mismatch", triage=triage))["result/1.html"]
    assert "atol 0.02, rtol 0.001 for y" in page and "Incomplete" not in page
    assert "First overflow<dd>scores[3] is inf" in page and "61000 in query" in page


def test_a_job_says_when_its_triage_ran_out_of_time(stage):
    """The case fails in its two runs of the night, and from then on it hangs."""
    hang_later = f'mkdir "$stage/1" || mkdir "$stage/2" || exec sleep 600; {DRIFT}'
    stage.direct(m_a=hang_later)
    stage.configure(triage_budget=0.5)
    assert "Triage: Incomplete" in stage.tank("nightly", stage.config, status=1).stdout
    assert stage.tank.json("report")["results"][0]["triage"]["complete"] is False
