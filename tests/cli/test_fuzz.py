"""tank fuzz: healthy targets give no finding, and a planted fault gives one."""

import json
import re
import shlex
from pathlib import Path

import pytest

from support import DRIVERS, on_driver, rounds
from support.dashboard import serve
from support.faults import damaged_opcode
from support.planted import FAULTS, outside_compiler, rewriting


# Only compiles, and so is quick. The script gets the module as $1.
def compiler(folder, script=""):
    return [*outside_compiler(folder, f'{script}\ncp "$1" "$2"'), "--compile-only"]


def refusing(op, message):
    return f'! grep -q "{op}" "$1" || {{ echo "error: {message}" >&2; exit 1; }}'


def fuzz(tank, *options, seed=1, **settings):
    return tank.json("fuzz", "--seed", seed, *options, **settings)


def models_given(tank, folder, *options, seed=1):
    """The JSON, and the digest of each module that the compiler got."""
    log = folder / "log"
    done = fuzz(tank, *compiler(folder, f'md5sum <"$1" >>{log}'), *options, seed=seed)
    return done, log.read_text().splitlines()


# ---- The models


def test_a_seed_always_gives_the_same_models(tank, tmp_path):
    done, first = models_given(tank, tmp_path / "a", "--count", 12)
    assert (done["models"], done["passed"], done["findings"]) == (12, 12, [])
    assert len(set(first)) == 12
    # Users rerun a model by its seed and number, also in a later release.
    assert (
        done["digest"] == "sha256:b83d7863960c0a2bb9af979b605acd1665bc223faf5ef6f5185b0d15ab480b7a"
    )
    assert not set(first) & set(models_given(tank, tmp_path / "b", "--count", 12, seed=2)[1])
    assert models_given(tank, tmp_path / "c", "--start", 7, "--count", 2)[1] == first[7:9]
    for shard in 0, 1:
        options = "--count", 5, "--shard", f"{shard}/2"
        assert models_given(tank, tmp_path / f"shard{shard}", *options)[1] == first[shard:5:2]


def test_minutes_end_it(tank, tmp_path):
    done = tank("fuzz", "--minutes", 0.005, *compiler(tmp_path))
    seed = re.search(r"The seed is (\d+)", done.stderr)[1]
    assert re.search(rf"Seed {seed}: [1-9]\d* models? compiled, 0 findings", done.stdout)


# The drivers' real faults, which docs/random-models.md describes: the first model that meets each,
# and how many do.
REAL_FAULTS = {"swiftshader": {(2399, 2)}}


@pytest.mark.parametrize("driver", DRIVERS)
def test_no_driver_gives_a_false_alarm(tank, tmp_path, driver):
    count = rounds(8, 5000)
    options = "--seed", DRIVERS.index(driver), "--count", count, "--output", tmp_path / "out"
    ran = tank("fuzz", *options, "--json", env=on_driver(driver), status=None)
    done = json.loads(ran.stdout)
    assert ran.returncode == (1 if done["findings"] else 0)
    found = {(finding["number"], finding["models"]) for finding in done["findings"]}
    assert (done["models"], done["unconfirmed_failures"]) == (count, [])
    assert found <= REAL_FAULTS.get(driver, set())
    assert done["passed"] + done["unsupported"] + sum(models for _, models in found) == count
    assert done["passed"] > count * (0.5 if driver == "swiftshader" else 0.99)
    assert not tank.home.exists()


# ---- Findings


def test_a_wrong_instruction_is_one_finding_that_can_be_imported(tank, tmp_path):
    env = on_driver("conda") | damaged_opcode(12, extended=8)  # Floor, of which ceil is made.
    options = "--start", 32, "--count", 1, "--output", tmp_path / "out"
    [finding] = fuzz(tank, *options, env=env, status=1)["findings"]
    assert re.fullmatch(r"mismatch in linalg.generic\(.*math.ceil.*", finding["cause"])
    folder = Path(finding["folder"])
    assert list((tmp_path / "out").iterdir()) == [folder] and (folder / "README.md").exists()
    assert (folder / "model.mlir").read_text().count("linalg.generic") == 1

    assert tank.json("import", folder)["name"] == finding["model"]
    again = shlex.split(finding["command"])[1:]
    tank(*again, env=env, status=1)
    tank(*again, env=on_driver("conda"))


@pytest.mark.full
def test_one_fault_in_several_ops_and_types_is_one_finding(tank, tmp_path):
    rewrite = rewriting(r"s/math\.tanh/math.atan/", r"s/arith\.shrsi/arith.shrui/")
    options = "--count", 200, "--output", tmp_path / "out", *outside_compiler(tmp_path, rewrite)
    findings = fuzz(tank, *options, env=on_driver("conda"), status=1)["findings"]
    [tanh] = (finding for finding in findings if "tanh" in finding["cause"])
    assert tanh["cause"] == "mismatch in linalg.generic(math.tanh) f32"
    assert tanh["models"] > len(tanh["causes"]) > 1
    assert all("shrsi" in finding["cause"] for finding in findings if finding is not tanh)
    assert {Path(finding["folder"]) for finding in findings} == set((tmp_path / "out").iterdir())


def test_compile_errors_with_one_message_are_one_finding(tank, tmp_path):
    script = refusing("tensor.extract ", "no gathers in $1") + "\n" + refusing("math.exp", "no exp")
    options = "--count", 25, *compiler(tmp_path, script)
    done = fuzz(tank, *options, status=1)
    by_message = {re.search(r"no \w+", found["message"])[0]: found for found in done["findings"]}
    assert len(done["findings"]) == 2 and by_message["no gathers"]["models"] > 1
    assert "math.exp" in by_message["no exp"]["cause"]
    assert done["passed"] + sum(found["models"] for found in done["findings"]) == 25
    for found in done["findings"]:
        assert Path(found["folder"]).parent.parent == tank.home / "findings"
        tank("import", found["folder"])
        tank(*shlex.split(found["command"])[1:], status=1)
    tank("fsck")

    stopped = tank("fuzz", "--seed", 1, "--max-findings", 1, *options, status=1).stdout
    assert "1 finding. It stopped at --max-findings." in stopped and "tank import " in stopped


def test_a_failure_that_does_not_come_again_is_listed_but_is_no_finding(tank, tmp_path):
    once = f"[ -e {tmp_path}/seen ] || {{ touch {tmp_path}/seen; exit 1; }}"
    options = outside_compiler(tmp_path, f'{once}\ncp "$1" "$2"')
    done = fuzz(tank, "--count", 1, *options, env=on_driver("conda"))
    assert (done["findings"], done["unconfirmed"]) == ([], 1)
    assert done["unconfirmed_failures"][0]["status"] == "compile-error"


def test_a_finding_has_the_status_of_the_failure_that_came_again(tank, tmp_path):
    once = f"[ -e {tmp_path}/seen ] || {{ touch {tmp_path}/seen; kill -SEGV $$; }}"
    script = once + "\n" + refusing("tensor.extract ", "no gathers")
    options = "--start", 2, "--count", 1, *compiler(tmp_path, script)
    [finding] = fuzz(tank, *options, status=1)["findings"]
    assert finding["status"] == "compile-error" and "no gathers" in finding["message"]


def test_a_failure_that_comes_and_goes_keeps_its_whole_model(tank, tmp_path):
    options = outside_compiler(tmp_path, 'cp "$1" "$2"')
    run = tmp_path / "run.sh"
    turn = f"echo >>{tmp_path}/turns; [ $(($(wc -l <{tmp_path}/turns) % 2)) = 0 ] || exit 1\n"
    run.write_text(turn + run.read_text())
    [finding] = fuzz(tank, "--count", 1, *options, env=on_driver("conda"), status=1)["findings"]
    assert finding["triage"]["verdict"] == "unstable"
    assert tank.json("import", finding["folder"])["name"] == "fuzz-1-0"


@pytest.mark.full
def test_nine_tenths_of_the_planted_faults_are_found_within_500_models(tank, tmp_path):
    missed = []
    for name, fault in FAULTS.items():
        options = "--count", 500, "--max-findings", 1, *fault.options(tmp_path / "compiler")
        done = fuzz(tank, *options, seed=100, env=fault.env(), status=None)
        causes = [finding["cause"] for finding in done["findings"]]
        print(f"{name}: {done['models']} models, {causes}")
        if not any(re.search(fault.cause, cause) for cause in causes):
            missed.append(name)
    assert len(FAULTS) == 20 and len(missed) <= 2, missed


# ---- Mistakes


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        ("--count 5 --minutes 1", 2, "not both"),
        ("--count 0", 2, "--count"),
        ("--seed -1", 2, "--seed"),
        ("--shard 2/2", 2, "write I/N"),
        ("--count 1 --shard 1/2", 2, "falls to shard 1"),
        ("--flag tilling=gpu", 2, "tiling=gpu"),
        ("--device absent", 3, "absent"),
        ("--backend iree-cpu --tools absent", 3, "iree-compile"),
    ],
)
def test_a_mistake_is_an_error_and_no_finding(tank, options, status, message):
    assert message in tank("fuzz", *options.split(), status=status).stderr


def test_a_compiler_that_fails_on_everything_is_an_error_and_no_finding(tank, tmp_path):
    done = fuzz(tank, *compiler(tmp_path, "exit 1"), status=3)
    assert done["findings"] == [] and "simplest models" in done["error"]


def test_a_folder_with_files_is_refused(tank, tmp_path):
    (tmp_path / "notes").write_text("mine")
    assert "not empty" in tank("fuzz", "--output", tmp_path, status=2).stderr


# ---- In a nightly job


@pytest.fixture
def job(stage, tmp_path):
    """Its compiler refuses gathers for as long as the file `broken` is there, but spares one for
    the file `spare`."""
    (tmp_path / "broken").touch()
    script = f"[ ! -e {tmp_path}/broken ] || " + refusing("tensor.extract ", "no gathers")
    spare = f'grep -q "tensor.extract " "$1" && rm {tmp_path}/spare 2>/dev/null'
    script = f"{spare} || {script}"
    commands = [option.partition("=")[2] for option in compiler(tmp_path, script)[1:3]]
    target = stage.target(compile_command=commands[0], run_command=commands[1], compile_only=True)
    (stage.folder / "known.yaml").write_text("")

    def configure(**fuzz):
        stage.configure(targets=[target], fuzz=fuzz, expectations="known.yaml")

    return configure


def fuzzed(night):
    """The outcome of each case of the fuzzer, by the first word of its name."""
    results = [result for result in night["results"] if result["model"].startswith("fuzz/")]
    return {result["case"].split()[0]: result["outcome"] for result in results}


def test_a_job_keeps_a_finding_until_its_model_passes(stage, job, tank, tmp_path):
    job(count=3, seed=1)
    night = stage.night(status=1)
    assert fuzzed(night) == {"compile-error": "failure", "random": "compiled"}
    [found] = (result for result in night["results"] if result["status"] == "compile-error")
    words = shlex.split(found["command"])
    assert len(tank.json(*words[words.index("fuzz") :], status=1)["findings"]) == 1
    with serve(tank, "token") as server:
        assert found["case"] in server.text("/index.html")
        [stored] = (r for r in server.api("results")["results"] if r["case"] == found["case"])
        assert "no gathers" in server.text(f"/result/{stored['id']}.html")
        assert server.request("GET", f"/reproducer/{stored['id']}.zip").body.startswith(b"PK")

    # The old model passes, and the same cause is found anew.
    (tmp_path / "spare").touch()
    assert fuzzed(stage.night(status=1))["compile-error"] == "failure"
    assert not (tmp_path / "spare").exists()

    job(count=1, seed=1)  # That one has no gather.
    assert fuzzed(stage.night(status=1))["compile-error"] == "failure"
    tank("expect", stage.folder / "known.yaml", "--reason", "Reported")
    assert fuzzed(stage.night())["compile-error"] == "known-failure"
    (tmp_path / "broken").unlink()
    assert fuzzed(stage.night(status=1))["compile-error"] == "unexpected-pass"
    assert fuzzed(stage.night()) == {"random": "compiled"}


def test_shards_share_the_models_and_the_expectations(stage, job, tank):
    job(count=21, seed=1)
    known = [
        {"model": "fuzz/*", "status": "compile-error", "message": "gathers", "reason": "Known"}
    ]
    (stage.folder / "known.yaml").write_text(json.dumps(known))
    for shard, count in (0, 11), (1, 10):
        night = stage.night("--shard", f"{shard}/2", "--run-id", "night")
        assert fuzzed(night) == {"compile-error": "known-failure", "random": "compiled"}
        [summary] = (result for result in night["results"] if result["case"] == "random models")
        assert summary["message"].startswith(f"{count} models of seed 1")
    tank("report", "--check")

    (stage.folder / "known.yaml").write_text("- {model: fuzz/*, skip: true, reason: Later}")
    assert fuzzed(stage.night()) == {"random": "skipped"}


@pytest.mark.parametrize("keys", [{}, {"count": 1, "minutes": 1}, {"count": 0}, {"hours": 1}])
def test_a_job_refuses_a_wrong_budget(stage, job, keys):
    job(**keys)
    assert "nightly.yaml:" in stage.night(status=2)["error"]
