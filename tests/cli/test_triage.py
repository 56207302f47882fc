"""`tank triage` on the vulkan back end, under a layer that damages one shader."""

import itertools
import json
import subprocess
import zipfile

import numpy as np
import pytest

from support import Tank, lavapipe
from support.faults import WRONG_ABS, WRONG_SQRT, build_standalone, red_faults, shaders_of, size_of
from support.foreign import Sample, affine, torch_mlir
from support.stage import DRIFT


@pytest.fixture(scope="module")
def bert(tmp_path_factory):
    """A tank with bert-tiny, and the shaders of its padded case."""
    folder = tmp_path_factory.mktemp("bert")
    tank = Tank(folder / "tank")
    tank("gen", "bert-tiny")
    return tank, shaders_of(tank, "bert-tiny", "padded", folder / "dump")


def triage(tank, model, case, *options, **how):
    return tank.json("triage", model, "--case", case, *options, **{"status": 1, **how})


def first_fault(tank, shaders, kind):
    chosen = [next(shader for shader in shaders if shader.kind == kind)]
    return next(red_faults(tank, "bert-tiny", "padded", chosen, 0))


def count_named(tank, model, case, folder, count):
    """Of `count` faults, how many are laid at the right dispatch. A healthy run gets no blame."""
    healthy = triage(tank, model, case, status=0)
    assert (healthy["verdict"], healthy["culprit"]) == ("healthy", None)
    assert max(kernel["max_ratio"] for kernel in healthy["kernels"]) < 1
    faults = red_faults(tank, model, case, shaders_of(tank, model, case, folder), model)
    right = 0
    for shader, env in itertools.islice(faults, count):
        found = triage(tank, model, case, env=env)
        is_right = found["verdict"] == "kernel" and found["culprit"]["dispatch"] == shader.dispatch
        print(model, shader.kind, shader.dispatch, env["FAULT_SITE"], is_right, found["summary"])
        right += is_right
    return right


@pytest.mark.parametrize(
    "driver, model, case", [("conda", "bert-tiny", "padded"), ("debian", "dlrm-toy", "ragged")]
)
def test_a_few_seeded_faults_are_named(tmp_path, driver, model, case):
    tank = Tank(tmp_path / "tank", lavapipe(driver))
    tank("gen", model)
    assert count_named(tank, model, case, tmp_path / "dump", 2) == 2


@pytest.mark.full
def test_sixty_seeded_faults_are_named(tank, tmp_path):
    from support import foreign_torch

    tank("gen", "minilm-l12", "dlrm-dot")
    sample = torch_mlir(*foreign_torch.resnet())
    tank("import", *sample.write(tmp_path / "resnet"), "--name", "resnet")
    runs = [("minilm-l12", "hello"), ("dlrm-dot", "batch-2048"), ("resnet", "sample")]
    right = sum(
        count_named(tank, model, case, tmp_path / model / "dump", 20) for model, case in runs
    )
    print(f"{right} of 60")
    assert right >= 0.95 * 60


def test_the_findings_name_ops_shapes_and_the_worst_element(bert):
    tank, shaders = bert
    shader, env = first_fault(tank, shaders, "matmul")
    found = triage(tank, "bert-tiny", "padded", env=env)
    culprit = found["culprit"]
    assert "encoder.layer.0.attention" in culprit["name"]
    assert any("arith.mulf" in op["body"] for op in culprit["ops"])
    assert "f32[5,19,64]" in culprit["inputs"]
    assert culprit["ops"][0]["type"] == "f32[5,19,64]"
    assert float(culprit["worst"]["got"]) != float(culprit["worst"]["expected"])

    # The second layer shares the shader. All the other kernels are right, on what they were given.
    ratios = [kernel["max_ratio"] for kernel in found["kernels"]]  # None stands for infinite.
    wrong = [i for i, ratio in enumerate(ratios) if ratio is None or not 0 <= ratio < 1]
    assert wrong[0] == shader.dispatch
    assert {found["kernels"][i]["kind"] for i in wrong} == {"matmul"}

    text = tank("triage", "bert-tiny", "--case", "padded", env=env, status=1).stdout
    assert "Verdict: kernel" in text and culprit["name"] in text
    assert culprit["worst"]["index"] in text


def check_reproducer(tank, model, case, bug, env, *options):
    """Its C program, and the model that it imports as, fail in `env` and pass elsewhere."""
    found = triage(tank, model, case, "--reproducer", bug, *options, env=env)
    assert found["reproducer"] == str(bug)
    assert found["device"] in (bug / "README.md").read_text()
    assert json.loads((bug / "findings.json").read_text())["culprit"] == found["culprit"]
    assert "void main" in (bug / "shader_0.comp").read_text()
    assert size_of(bug) < 1e6

    program = build_standalone(bug)
    faulty = subprocess.run([program], env={**tank.env, **env}, capture_output=True, text=True)
    assert (faulty.returncode, "FAIL" in faulty.stdout) == (1, True)
    validated = {**tank.env, "VK_INSTANCE_LAYERS": "VK_LAYER_KHRONOS_validation"}
    sound = subprocess.run([program], env=validated, capture_output=True, text=True)
    assert (sound.returncode, "Validation" in sound.stdout + sound.stderr) == (0, False)

    tank("import", bug, "--name", "regression")
    tank("run", "regression", *options)
    [result] = tank.json("run", "regression", *options, env=env, status=1)["results"]
    assert result["status"] == "mismatch"
    return (bug / "model.mlir").read_text()


@pytest.mark.parametrize("addressing", ["texels", pytest.param("pointers", marks=pytest.mark.full)])
def test_a_wrong_function_shrinks_to_one_small_op(bert, tmp_path, addressing):
    flag = f"--flag=addressing={addressing}"
    ir = check_reproducer(bert[0], "bert-tiny", "padded", tmp_path / "a bug", WRONG_SQRT, flag)
    assert ir.count("linalg.generic") == 1 and "sqrt" in ir
    assert "tensor<5x5xf32>" in ir


@pytest.mark.full
@pytest.mark.parametrize("driver", ["debian", "conda"])
@pytest.mark.parametrize("model, case", [("minilm-l12", "hello"), ("dlrm-dot", "batch-1")])
def test_each_kind_of_shader_gives_a_small_reproducer(tmp_path, driver, model, case):
    tank = Tank(tmp_path / "tank", lavapipe(driver))
    tank("gen", model)
    shaders = shaders_of(tank, model, case, tmp_path / "dump")
    for kind in sorted({shader.kind for shader in shaders}):
        chosen = [shader for shader in shaders if shader.kind == kind]
        _, env = next(red_faults(tank, model, case, chosen, 0))
        check_reproducer(tank, model, case, tmp_path / kind, env)


def test_large_tensors_that_must_keep_their_shape_are_thinned_and_packed(tank, tmp_path):
    t, w = "tensor<4x256xf32>", "tensor<256x256xf32>"
    ir = f"""func.func @forward(%x: {t}, %w: {w}) -> {t} {{
      %y = linalg.matmul ins(%x, %w : {t}, {w}) outs(%x : {t}) -> {t}
      return %y : {t}
    }}"""
    rng = np.random.default_rng(0)
    x, y = (rng.standard_normal((rows, 256), np.float32) / 16 for rows in (4, 256))
    tank("import", *Sample(ir, [x, y], [x + x @ y]).write(tmp_path / "model"), "--name", "wide")
    shaders = shaders_of(tank, "wide", "sample", tmp_path / "dump")
    _, env = next(red_faults(tank, "wide", "sample", shaders, 0))
    assert w in check_reproducer(tank, "wide", "sample", tmp_path / "bug", env)
    assert (tmp_path / "bug/cases/sample/pack-0.npz").stat().st_size < y.nbytes / 10


def test_a_result_that_changes_is_unstable(bert, tmp_path):
    tank, shaders = bert
    shader, env = first_fault(tank, shaders, "reduce")
    found = triage(tank, "bert-tiny", "padded", env={**env, "FAULT_TURNS": str(tmp_path / "turns")})
    assert (found["verdict"], found["culprit"]["dispatch"]) == ("unstable", shader.dispatch)


def test_sums_that_cancel_are_rounding(tank, tmp_path):
    t = "tensor<64x64xf32>"
    ir = f"""func.func @forward(%x: {t}, %y: {t}) -> {t} {{
      %zeros = arith.constant dense<0.0> : {t}
      %z = linalg.matmul ins(%x, %y : {t}, {t}) outs(%zeros : {t}) -> {t}
      return %z : {t}
    }}"""
    x, y = 100 * np.random.default_rng(0).standard_normal((2, 64, 64), np.float32)
    sample = Sample(ir, [x, y], [np.float32(np.float64(x) @ y)])
    tank("import", *sample.write(tmp_path / "model"), "--name", "sums")
    assert triage(tank, "sums", "sample", status=0)["verdict"] == "healthy"
    found = triage(tank, "sums", "sample", "--atol", 1e-5, "--rtol", 1e-5)
    assert (found["status"], found["verdict"], found["culprit"]) == ("mismatch", "rounding", None)
    assert triage(tank, "sums", "sample", "--atol", 1, status=0)["verdict"] == "healthy"


def test_a_wrong_golden_is_blamed(tank, tmp_path):
    sample = affine()
    sample.goldens[0][1, 2] += 0.5
    tank("import", *sample.write(tmp_path / "model"), "--name", "affine")
    done = tank("triage", "affine", "--json", "--reproducer", tmp_path / "bug", status=1)
    found = json.loads(done.stdout)
    assert (found["verdict"], found["culprit"], found["reproducer"]) == ("golden", None, None)
    assert "[1][2]" in found["summary"]
    assert "no reproducer" in done.stderr


def test_the_first_nan_is_found(tank, tmp_path):
    """With `abs` turned into `floor`, one root is of a negative number."""
    t = "tensor<4xf32>"
    ir = f"""func.func @forward(%x: {t}) -> {t} {{
      %size = math.absf %x : {t} loc("size")
      %root = math.sqrt %size : {t} loc("root")
      return %root : {t}
    }}"""
    x = np.float32([4, 9, -1, 1])
    tank("import", *Sample(ir, [x], [abs(x) ** 0.5]).write(tmp_path / "model"), "--name", "root")
    found = triage(tank, "root", "sample", env=WRONG_ABS)
    assert found["first_non_finite"] == dict(
        name="root", dispatch=0, index="[2]", value="NaN", overflow=False, before=[]
    )


def test_a_fault_inside_a_loop_is_not_taken_for_rounding(tank, tmp_path):
    t = "tensor<4xf32>"
    ir = f"""func.func @forward(%x: {t}) -> {t} {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c3 = arith.constant 3 : index
      %y = scf.for %i = %c0 to %c3 step %c1 iter_args(%v = %x) -> {t} {{
        %root = math.sqrt %v : {t}
        scf.yield %root : {t}
      }}
      return %y : {t}
    }}"""
    x = np.float32([2, 3, 5, 7])
    tank("import", *Sample(ir, [x], [x**0.125]).write(tmp_path / "model"), "--name", "loop")
    found = triage(tank, "loop", "sample", "--reproducer", tmp_path / "bug", env=WRONG_SQRT)
    assert (found["verdict"], found["culprit"]["kind"]) == ("kernel", "scf.for")
    assert "scf.for" in (tmp_path / "bug/model.mlir").read_text()


def test_bad_usage_is_refused_before_any_work(bert, tmp_path):
    tank, _ = bert
    (tmp_path / "notes.txt").write_text("mine")
    assert "not empty" in tank("triage", "bert-tiny", "--reproducer", tmp_path, status=2).stderr
    assert "padded" in tank("triage", "bert-tiny", "--case", "paded", status=2).stderr
    assert "no such" in tank("triage", "bert-tiny", "--device", "no such", status=3).stderr
    assert "budget" in tank("triage", "bert-tiny", "--budget", "0.001", status=1).stderr


def test_the_nightly_job_triages_a_failure_while_it_is_new(tank, tmp_path):
    tank("gen", "dlrm-toy")
    shaders = shaders_of(tank, "dlrm-toy", "ragged", tmp_path / "dump")
    shader, env = next(red_faults(tank, "dlrm-toy", "ragged", shaders, 0))
    config = tmp_path / "nightly.yaml"

    def night(**settings):
        target = {"name": "gpu", "device": "llvmpipe", "environment": env, "repeat": 0}
        job = {"remote": "remote", "models": "dlrm-toy", "targets": [target]}
        config.write_text(json.dumps({**job, "reports": {"html": "site"}, **settings}))
        results = tank.json("nightly", config, status=1)["results"]
        return next(result for result in results if result["case"] == "ragged").get("triage")

    assert night()["culprit"]["dispatch"] == shader.dispatch
    reproducers = [zipfile.ZipFile(path) for path in (tmp_path / "site").rglob("*.zip")]
    assert reproducers and all("reproducer/reproduce.c" in z.namelist() for z in reproducers)
    assert "Triage: <b>kernel</b>" in (tmp_path / "site/index.html").read_text()
    assert night() is None


@pytest.mark.parametrize("seconds, said", [(0, ""), (1, "budget of")])
def test_the_nightly_job_keeps_to_its_budget(stage, seconds, said):
    """The model fails twice in the job, and then hangs whoever triages it."""
    runs = '$(grep -c "start m_a" "$stage/log")'
    stage.direct(m_a=f"{DRIFT}; [ {runs} -le 2 ] || exec sleep 600")
    stage.configure(triage_budget=seconds)
    done = stage.tank("nightly", stage.config, status=1, timeout=300)
    assert said in done.stderr
    assert ("Triaging m_a" in done.stderr) == bool(seconds)
