"""Cases of steps on each back end, and generating tokens."""

import json

import numpy as np
import pytest

from support import DRIVERS, lavapipe, on_driver, program, stateful
from support.faults import LAYER
from support.layers import Validation, builtins_off_by
from support.zoo import write_spec

COMMAND = ["--backend", "command", "--run-command", stateful.runner()]


@pytest.fixture
def tally(tank, tmp_path):
    return stateful.add(tank, tmp_path / "tally")


def run(tank, *args, **options):
    [result] = tank.json("run", "tally", *args, **options)["results"]
    return result


# ---- tank's own back end


@pytest.mark.parametrize("driver", DRIVERS)
@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.int8])
def test_the_state_starts_afresh_for_each_case_and_sample(tank, tmp_path, driver, dtype):
    cases = {"story": stateful.STEPS, "word": [[5], [2]]}
    stateful.add(tank, tmp_path / "tally", cases=cases, dtype=dtype, filled=2)
    validation = Validation(tmp_path)
    words = ["run", "tally", "--repeat", 2, "--check", "kernels"]
    results = tank.json(*words, env=on_driver(driver) | validation.env)["results"]
    validation.check()
    assert [(r["status"], r["steps"], r["step"]) for r in results] == [
        ("pass", 4, None),
        ("pass", 2, None),
    ]
    for result in results:
        assert [bound["output"] for bound in result["bounds"]] == ["logits", "cache", "calls"]
        assert result["kernel_check"]["dispatches"] == result["dispatches"]
        assert result["prompt_ms"] > 0 and result["token_ms"] > 0


def test_a_dump_replaces_an_earlier_one_and_keeps_other_files(tank, tmp_path):
    def files(folder):
        return {str(path.relative_to(folder)) for path in folder.rglob("*")}

    stateful.add(tank, tmp_path / "tally", cases={"long": stateful.STEPS})
    tank("gen", "embedding-bag-toy")
    used, fresh = tmp_path / "used", tmp_path / "fresh"
    tank("run", "tally", "--dump", used)
    assert {"step_1/plan.txt", "shader_1.spv"} <= files(used)
    own = {"01_notes.txt", "shader_0.edited.comp", "model.mlir"}
    for name in own:
        (used / name).write_text("mine")
    for folder in used, fresh:
        tank("run", "embedding-bag-toy", "--case", "classic", "--dump", folder)
    assert "shader_1.spv" not in files(fresh) and files(used) == files(fresh) | own


def test_steps_of_one_shape_are_compiled_once(tank, tmp_path):
    cases = {"short": stateful.STEPS[:2], "long": stateful.STEPS}
    stateful.add(tank, tmp_path / "tally", cases=cases)
    dump = tmp_path / "dump"
    short, long = tank.json("run", "tally", "--dump", dump, "--profile")["results"]
    assert (
        len(short["shaders"]) == len(long["shaders"]) and short["dispatches"] < long["dispatches"]
    )
    plans = sorted(str(path.relative_to(dump / "long")) for path in dump.glob("long/**/plan.txt"))
    assert plans == ["plan.txt", "step_1/plan.txt"]
    starts = [kernel["start_ms"] for kernel in long["profile"]]
    assert len(starts) == long["dispatches"] and starts == sorted(starts)
    compiled = run(tank, "--case", "long", "--compile-only")
    assert (compiled["status"], compiled["dispatches"]) == ("compiled", long["dispatches"])


def test_demands_hold_for_a_single_step(tank, tmp_path):
    steps = {"story": [[1], [2], [3]]}
    stateful.add(tank, tmp_path / "a", cases=steps)
    each = run(tank)["dispatches"] // 3
    stateful.add(tank, tmp_path / "b", cases=steps, demands={"dispatches": each})
    assert run(tank)["status"] == "pass"
    stateful.add(tank, tmp_path / "c", cases=steps, demands={"dispatches": {"min": each + 1}})
    assert run(tank, status=1)["status"] == "compile-error"


def test_a_driver_that_stops_working_is_caught_in_that_step(tank, tmp_path):
    """The layer counts dispatches as they are recorded, and steps of one shape share a timed
    recording. So here each has a shape of its own."""
    stateful.add(tank, tmp_path / "tally", cases={"story": [[1], [2, 3], [4, 5, 6]]})
    each = run(tank)["dispatches"] // 3
    for done in range(1, 6):
        result = run(tank, env=LAYER | {"FAULT_AFTER": str(done * each)}, status=1)
        assert (result["status"], result["step"]) == ("mismatch", done % 3)
        assert result["message"].startswith(f"step {done % 3}: ")
        assert ("in a timed one" in result["message"]) == (done >= 3)
        assert result["worst"]["output"] == "logits"
        assert " is NaN" in result["message"]


def test_a_wrong_kernel_is_found_in_its_step(tank, tmp_path):
    stateful.add(tank, tmp_path / "tally", cases={"story": [[1], [2], [3]]})
    each = run(tank)["dispatches"] // 3
    env = LAYER | {"FAULT_AFTER": str(5 * each)}  # The normal run, and two steps of the check.
    result = run(tank, "--repeat", 0, "--check", "kernels", env=env, status=1)
    assert result["step"] == 2 and result["kernel_check"]["culprit"]
    assert result["message"].startswith("step 2: The first wrong kernel is")


def test_own_inputs_need_no_state_and_give_it_whole(tank, tally, tmp_path):
    first = [f"--input={tally}/cases/story/step_0_input_{k}.npy" for k in range(2)]
    assert (
        "takes 2: tokens i64[1,?], position i64[]; or 4"
        in tank("run", "tally", first[0], status=2).stderr
    )
    assert run(tank, *first, "--output-dir", tmp_path / "a")["status"] == "ran"
    assert np.load(tmp_path / "a/output_1.npy").shape == (12, 4)
    second = [f"--input={tally}/cases/story/step_1_input_{k}.npy" for k in range(2)]
    state = [f"--input={tmp_path}/a/output_{k}.npy" for k in (1, 2)]
    run(tank, *second, *state, "--output-dir", tmp_path / "b")
    golden = np.load(tally / "cases/story/step_1_golden_0.npy")
    np.testing.assert_allclose(np.load(tmp_path / "b/output_0.npy"), golden, atol=1e-4)
    assert np.load(tmp_path / "b/output_2.npy") == 2


def test_the_bounds_of_each_step_are_widened_for_the_drivers_functions(tank, tmp_path):
    sizes = {"vocab_size": 32, "hidden_size": 16, "intermediate_size": 16}
    config = sizes | {"num_hidden_layers": 1, "num_attention_heads": 2}
    cases = [{"name": "word", "length": 1, "steps": 4}]
    tank(
        "gen", write_spec(tmp_path, "tally", family="llama", config=config, capacity=8, cases=cases)
    )
    env = lavapipe("debian") | builtins_off_by(1)
    result = run(tank, "--flag", "math=builtin", env=env)
    assert (result["status"], result["warning"]) == ("pass", None)
    assert result["bounds"][0]["widened"]


# ---- Other back ends


def test_a_command_is_called_for_each_step_and_compiles_for_each_shape(tank, tally, tmp_path):
    compiler = f"""sh -c 'echo >>"$0"; cp "$1" "$2"' {tmp_path}/log {{ir}} {{compiled}}"""
    timed = [*COMMAND[:-1], COMMAND[-1] + " {timings}"]
    result = run(tank, *timed, "--compile-command", compiler)
    assert result["status"] == "pass" and (tmp_path / "log").read_text() == "\n\n"
    assert (result["prompt_ms"], result["token_ms"], result["median_ms"]) == (30, 14, 72)


@pytest.mark.parametrize(
    ("fault", "status", "message"),
    [
        ("logits 4", "mismatch", "step 2: logits[0][5] is "),
        ("forget 3", "mismatch", "step 2: logits"),
        ("forget 5", "mismatch", "step 3: cache[5]"),
        ("stray 5", "mismatch", "step 3: cache[11][2] is 1, but the golden is 0"),
        ("short 0", "crash", "step 0: cache is f32[11,4], but the model carries f32[12,4]"),
        ("short 5", "crash", "step 3: cache is f32[11,4]"),
        ("exit 3", "crash", "step 1: "),
    ],
)
def test_a_fault_names_its_step(tank, tally, fault, status, message):
    result = run(tank, *COMMAND, env={"FAULT": fault}, status=1)
    assert result["status"] == status and result["message"].startswith(message)
    assert result["step"] == int(message[5])


def test_a_hang_names_its_step(tank, tally):
    command = "sh -c 'sleep 60' {outputs}"
    result = run(tank, *COMMAND[:-1], command, "--timeout", 2, status=1)
    assert (result["status"], result["step"]) == ("timeout", 0)


@pytest.mark.parametrize(
    "backend", ["iree-cpu", pytest.param("iree-vulkan", marks=pytest.mark.full)]
)
def test_iree_takes_the_steps_as_calls(tank, tmp_path, backend):
    program("iree-compile")
    stateful.add(tank, tmp_path / "tally", filled=1)
    result = run(tank, "--backend", backend, env=lavapipe("debian"))
    assert (result["status"], result["steps"]) == ("pass", 4) and result["token_ms"] > 0


# ---- Generating

LETTERS = "abcdefg"


def add_talker(tank, folder, stop_ids=(), **options):
    """Each letter is a token."""
    decoder = {"tokens": 0, "position": 1, "logits": 0, "capacity": 12, "stop_ids": stop_ids}
    files = ["tokenizer/tokenizer.json"]
    stateful.write(folder, {"word": [[1]]}, decoder=decoder, attachments=files, **options)
    bytewise = {"type": "ByteLevel", "add_prefix_space": False, "use_regex": True}
    model = {"type": "BPE", "vocab": {c: i for i, c in enumerate(LETTERS)}, "merges": []}
    (folder / "tokenizer").mkdir()
    tokenizer = {"pre_tokenizer": bytewise, "decoder": bytewise, "model": model}
    (folder / files[0]).write_text(json.dumps(tokenizer))
    tank("import", folder)


def spell(tokens):
    return "".join(LETTERS[token] for token in tokens)


@pytest.mark.parametrize(
    ("length", "backend"), [(None, []), (1, []), (None, COMMAND)], ids=["rows", "single", "command"]
)
def test_generating_is_greedy_up_to_a_full_cache(tank, tmp_path, length, backend):
    add_talker(tank, tmp_path / "tally", length=length)
    expected = stateful.generate([1, 0, 6, 6, 0, 6, 4], 6)
    assert len(set(expected)) > 2
    result = run(tank, "--text", "baggage", "--generate", 6, *backend)
    assert (result["status"], result["tokens"], result["text"]) == (
        "ran",
        expected,
        spell(expected),
    )
    assert result["steps"] == (12 if length else 6)


def test_a_stop_token_ends_the_text_and_is_no_part_of_it(tank, tmp_path):
    expected = stateful.generate([1, 4, 3], 9)
    end = next(i for i, token in enumerate(expected) if i > 1 and token not in expected[:i])
    add_talker(tank, tmp_path / "tally", stop_ids=[expected[end]])
    words = ["--text", "bed", "--generate", 10]
    result = run(tank, *words)
    assert (result["tokens"], result["text"]) == (expected[: end + 1], spell(expected[:end]))
    assert tank("run", "tally", *words).stdout.endswith(f"\n\n{result['text']}\n")


def test_without_a_tokenizer_the_prompt_is_an_input(tank, tally):
    prompt = [f"--input={tally}/cases/story/step_0_input_{k}.npy" for k in range(2)]
    result = run(tank, *prompt, "--generate", 3)
    assert (result["tokens"], result["text"]) == (stateful.generate([1, 2, 3], 3), None)


def test_no_token_is_chosen_from_a_nan(tank, tmp_path):
    add_talker(tank, tmp_path / "tally")
    words = ["--text", "bed", "--generate", 5, *COMMAND]
    result = run(tank, *words, env={"FAULT": "nan 4"}, status=1)
    assert result["message"].startswith("step 2: logits has a NaN")
    assert (result["status"], result["tokens"]) == ("mismatch", stateful.generate([1, 4, 3], 2))


def test_what_cannot_be_generated_is_refused(tank, tmp_path):
    add_talker(tank, tmp_path / "tally")
    tank("gen", "embedding-bag-toy")
    for words, message in [
        (["--text", "a" * 13, "--generate", 1], "the prompt has 13 tokens, but the cache holds 12"),
        (["--text", "a" * 13], "the prompt has 13 tokens, but the cache holds 12"),
        (["--text", "a" * 10, "--generate", 4], "at most 3 can be generated, not 4"),
        (["--text", "", "--generate", 1], "the prompt has no tokens"),
        (["--text", "a", "--text", "b"], "takes one --text"),
        (["--text", "a", "--generate", 0], "--generate"),
        (["--text", "a", "--generate", 1, "--compile-only"], "does not go with --compile-only"),
        (["--generate", 1], "give one with --text or --input"),
    ]:
        assert message in tank("run", "tally", *words, status=2).stderr
    done = tank("run", "embedding-bag-toy", "--text", "a", "--generate", 1, status=2)
    assert "needs a language model" in done.stderr
