"""What users write is refused at once past docs/limits.md, and is cheap just below it."""

import json

import numpy as np
import pytest

from support import small_bert
from support.foreign import Sample
from support.limits import MIB, capped, refusal

# ---- YAML

BAG = "family: embedding-bag\nrows: 10\ndim: 3\n"


def doubling(first, step):
    """A list whose last item stands for 2⁶⁰ of `first`."""
    later = (f"&a{k + 1} " + step.replace("@", f"*a{k}") for k in range(60))
    return f"[&a0 {first}, {', '.join(later)}]"


YAML = {
    "aliases": (lambda: doubling("x", "[@, @]"), "what aliases stand for"),
    "merges": (lambda: doubling("{x: 1}", "{<<: [@, @, @, @]}"), "what aliases stand for"),
    "long aliases": (lambda: f"[&a {'x' * MIB}{', *a' * 10000}]", "what aliases stand for"),
    "deep aliases": (lambda: doubling("x", "[@]"), "more than 32 levels"),
    "brackets": (lambda: "# 100%\n" + "[" * MIB, "more than 32 levels"),
    "dashes": (lambda: "- " * MIB, "more than 32 levels"),
    "directives": (lambda: "".join(f"%TAG !a{k}! x\n" for k in range(100000)), "%TAG"),
}


def readers_of(path):
    """The commands that take the file as a spec, as a job and as expectations."""
    job = path.with_name("job.yaml")
    job.write_text(f"{{expectations: {path.name}, targets: {{name: a, device: x}}}}")
    return [("gen", path), ("nightly", path), ("nightly", job)]


@pytest.mark.parametrize("kind", YAML)
def test_yaml_bombs(tank, tmp_path, kind):
    make, message = YAML[kind]
    path = tmp_path / "bomb.yaml"
    path.write_text(make())
    for command in readers_of(path):
        assert message in refusal(tank, *command, memory_mib=128)


def enlarge(path, size_bytes):
    """With a hole, which takes no room."""
    with path.open("ab") as file:
        file.truncate(size_bytes)
    return path


def test_large_files_are_not_read_and_endless_ones_not_to_the_end(tank, tmp_path):
    large, endless = enlarge(tmp_path / "large.yaml", 16 * MIB + 1), tmp_path / "endless.yaml"
    endless.symlink_to("/dev/zero")
    for path in (large, endless):
        for command in [*readers_of(path), ("expect", tmp_path / "new.yaml", "--shark", path)]:
            assert "limit of 16 MiB" in refusal(tank, *command, memory_mib=128)


@pytest.mark.parametrize(
    ("glob", "message"),
    [
        ("+(a|aa)b", "at most 2 groups"),
        ("@(a|aa)" * 30, "at most 2 groups"),
        ("a" * 4097, "4096 bytes"),
    ],
    ids=["repeating", "many", "long"],
)
def test_costly_globs(tank, tmp_path, glob, message):
    path = tmp_path / "known.yaml"
    path.write_text(f"- {{model: '{glob}', skip: true, reason: r}}")
    assert message in refusal(tank, *readers_of(path)[-1])


def test_too_many_targets(tank, tmp_path):
    targets = [{"name": f"t{k}", "device": "x"} for k in range(257)]
    (tmp_path / "job.yaml").write_text(json.dumps({"targets": targets}))
    assert "1 to 256 targets" in refusal(tank, "nightly", tmp_path / "job.yaml")


def test_many_expectations_with_groups(stage):
    others = "".join(f"- {{model: x{k}-*, status: fail, reason: r}}\n" for k in range(20000))
    first = "- {model: '@(m|n)_@(a|c)', skip: true, reason: r}\n"
    stage.expect(first + "- {device: 'Intel*(R)', skip: true, reason: r}\n" + others)
    results = json.loads(capped(stage.tank, "nightly", stage.config, "--json", status=0).stdout)
    assert [result["outcome"] for result in results["results"]] == ["skipped", "pass"]


# ---- Specs

DLRM = "family: dlrm\nbottom: [4, 1000]\ntop: [1]\n"
COLLECTION = "family: embedding-collection\ntables: "


def bert(cases="[{length: 2}]", **sizes):
    config = {**small_bert.CONFIG, "max_position_embeddings": 1 << 20, **sizes}
    del config["model_type"]
    return f"family: bert\nconfig: {json.dumps(config)}\ncases: {cases}"


def features(count):
    return COLLECTION + f"{{name: t, rows: 9, dim: 2, features: {[f'f{k}' for k in range(count)]}}}"


SPECS = {
    "table": ("family: embedding\nrows: 1e12\ndim: 1000", "256 GiB for one tensor"),
    "overflow": (f"family: embedding\nrows: {2**40}\ndim: {2**20}", "256 GiB for one tensor"),
    "rows": (f"family: embedding\nrows: {2**64 + 1}\ndim: 1", f"from 1 to {2**40}"),
    "width": (f"family: embedding\nrows: 1\ndim: {2**20 + 1}", f"from 1 to {2**20}"),
    "all tables": (DLRM + f"tables: {[5 * 10**7] * 1000}", "200.0 TB; the limit is 256 GiB"),
    "tables": (DLRM + f"tables: {[5] * 1025}", "to 1024 numbers"),
    "features": (features(1025), "1024 features"),
    "layers": (bert(num_hidden_layers=1025), "from 1 to 1024"),
    "all layers": (bert(num_hidden_layers=1024, hidden_size=8192), "the limit is 256 GiB"),
    "cases": (BAG + f"cases: {[{}] * 1001}", "1001 cases; the limit is 1000"),
    "batch": (BAG + f"cases: {{batch: {2**24 + 1}}}", f"to {2**24}"),
    "ids": (BAG + "cases: {batch: 1e7, ids_per_bag: 1e7}", f"the limit is {2**26}"),
    "tokens": (bert("{batch: 1e7, length: 1e6}"), f"limit of {2**22} tokens"),
    "output": (
        "family: embedding-bag\nrows: 2\ndim: 1e6\ncases: {batch: 1e5, ids_per_bag: 1}",
        "256 GiB for one tensor",
    ),
    "attention": (bert("{length: 1e6}"), "[1,1,1000000,1000000] is larger than the limit"),
}


@pytest.mark.parametrize("kind", SPECS)
def test_specs_that_ask_too_much(tank, tmp_path, kind):
    text, message = SPECS[kind]
    (tmp_path / "m.yaml").write_text(text)
    assert message in refusal(tank, "gen", tmp_path / "m.yaml", memory_mib=128)
    assert tank.json("ls")["artifacts"] == []


AT_THE_LIMIT = {
    "cases": BAG + f"cases: {[{}] * 1000}",
    "features": features(1024),
    "layers": pytest.param(bert(num_hidden_layers=1024), marks=pytest.mark.full),
}


@pytest.mark.parametrize("text", AT_THE_LIMIT.values(), ids=AT_THE_LIMIT)
def test_specs_at_the_limits(tank, tmp_path, text):
    (tmp_path / "m.yaml").write_text(text)
    capped(tank, "gen", tmp_path / "m.yaml", status=0, cpu_seconds=10)
    assert [artifact["name"] for artifact in tank.json("ls")["artifacts"]] == ["m"]


# ---- JSON, vocabularies and text


def tokenizer_json(**parts):
    return json.dumps({**small_bert.TOKENIZER, **parts})


WORDS = "\n".join(small_bert.WORDS) + "\n"
FILES = {
    "nesting": ("config.json", lambda: "[" * MIB, "more than 128 levels"),
    "values": ("tokenizer.json", lambda: "[" + "0," * 2**24, f"limit of {2**24} values"),
    "piece": ("vocab.txt", lambda: WORDS + "a" * 1025, "limit of 1024 bytes"),
    "added token": (
        "tokenizer.json",
        lambda: tokenizer_json(added_tokens=[{"id": 5, "content": "a" * 1025}]),
        "limit of 1024 bytes",
    ),
}


@pytest.mark.parametrize("kind", FILES)
def test_a_checkpoints_files(tank, tmp_path, kind):
    name, make, message = FILES[kind]
    spec = small_bert.save(tmp_path)
    (tmp_path / name).write_text(make())
    assert message in refusal(tank, "gen", spec, memory_mib=128)


@pytest.mark.parametrize(("name", "limit_mib"), [("vocab.txt", 32), ("config.json", 256)])
def test_the_size_of_a_checkpoints_files(tank, tmp_path, name, limit_mib):
    spec = small_bert.save(tmp_path)
    enlarge(tmp_path / name, limit_mib * MIB + 1)
    assert f"limit of {limit_mib} MiB" in refusal(tank, "gen", spec, memory_mib=128)


def test_rows_that_pad_to_too_many_tokens(tank, tmp_path):
    tank("gen", small_bert.save(tmp_path))
    rows = ["--text", "a " * 50000, *["--text", "a"] * 2000]
    assert "2001 by 50002 tokens" in refusal(tank, "run", "m", *rows, memory_mib=128)


def test_long_text_and_large_vocabularies_take_linear_time(tank, tmp_path):
    """Each part of this text would take minutes if its cost were quadratic."""
    marks, word, gap = "a" + "\u0301\u0323" * 200000, "b" * 400000, " " * 100000
    spec = small_bert.save(tmp_path, f"{marks} {word}{gap}")
    added = [{"id": 5, "content": f"b{k}"} for k in range(30000)]
    normalizer = {"type": "BertNormalizer", "lowercase": True}
    tokenizer = tokenizer_json(added_tokens=added, normalizer=normalizer)
    (tmp_path / "tokenizer.json").write_text(tokenizer)
    capped(tank, "gen", spec, status=0)
    assert small_bert.stored_case(tank, tmp_path / "out")["input_0"] == [[2, 8, 1, 3]]


# ---- IR

SCALAR = "tensor<f32>"


def function(body, helpers=""):
    """Of two numbers, which the body may use. It defines %sum."""
    return f"""{helpers}
func.func @f(%x: tensor<2xf32>) -> {SCALAR} {{
  %zero = arith.constant dense<0.0> : {SCALAR}
  {body}
  return %sum : {SCALAR}
}}"""


def sum_of(kind, definition):
    return function(f"""{definition}
  %sum = linalg.reduce {{ arith.addf }} ins(%big : {kind}) outs(%zero : {SCALAR})
    dimensions = [0, 1]""")


def splat(rows, columns):
    kind = f"tensor<{rows}x{columns}xf32>"
    return sum_of(kind, f"%big = arith.constant dense<1.0> : {kind}")


def computed_square(side):
    """Its size shows only once the input's is known."""
    kind = "tensor<?x?xf32>"
    return sum_of(
        kind,
        f"""%axis = arith.constant 0 : index
  %two = tensor.dim %x, %axis : tensor<2xf32>
  %half = arith.constant {side // 2} : index
  %side = arith.muli %two, %half : index
  %one = arith.constant 1.0 : f32
  %big = tensor.splat %one[%side, %side] : {kind}""",
    )


def doubling_calls(depth):
    def helper(k, body):
        return (
            f"func.func private @g{k}(%a: {SCALAR}) -> {SCALAR} {{ {body} return %c : {SCALAR} }}"
        )

    def call(k, result, operand):
        return f"{result} = call @g{k}({operand}) : ({SCALAR}) -> {SCALAR}\n"

    helpers = [helper(0, f"%c = math.cos %a : {SCALAR}\n")]
    helpers += [helper(k + 1, call(k, "%b", "%a") + call(k, "%c", "%b")) for k in range(depth)]
    return function(call(depth, "%sum", "%zero"), "\n".join(helpers))


def files_of(ir, folder):
    return Sample(ir, [np.float32([1, 2])], [np.float32(3)]).write(folder)


IR = {
    "terabyte": (splat(10**6, 250000), "[1000000,250000] is larger than the limit of 256 GiB"),
    "overflow": (splat(2**32, 2**32), "larger than the limit of 256 GiB"),
    "argument": (
        splat(1, 1).replace("2xf32", f"?x{2**40}xf32"),
        f"argument 0: f32[1,{2**40}] is larger than the limit",
    ),
    "calls": (doubling_calls(100), f"limit of {2**22} operations"),
    "nesting": (f"module attributes {{a.b = {'[' * MIB}", "nested too deeply"),
}


@pytest.mark.parametrize("kind", IR)
def test_ir_that_asks_too_much(tank, tmp_path, kind):
    ir, message = IR[kind]
    files = files_of(ir, tmp_path)
    assert message in refusal(tank, "import", *files, "--name", "m")
    assert message in refusal(tank, "run", *files[:3])
    assert tank.json("ls")["artifacts"] == []


def test_ir_that_computes_a_size_of_terabytes(tank, tmp_path):
    tank("import", *files_of(computed_square(10**6), tmp_path), "--name", "m")
    for command in ("run", "triage"):
        assert "[1000000,1000000] is larger than the limit" in refusal(tank, command, "m")


def test_ir_within_the_limit_but_beyond_the_machine(tank, tmp_path):
    tank("import", *files_of(splat(100000, 250000), tmp_path), "--name", "m")
    assert "unsupported" in capped(tank, "run", "m", status=1).stdout
    assert "more than 2^31 elements" in capped(tank, "triage", "m", status=1).stdout
