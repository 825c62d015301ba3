"""Kernels that are translated on first use, and `--as-built`, on a GPU of compute capability 9.0."""

import json
import shutil
import sys
from pathlib import Path

import first_use
import pytest
import toolkits
from traced import first_gpu

SOURCE = Path(__file__).with_name("first_use_programs") / "runtime.cu"
REPAIRED = [("note", "repaired")]


@pytest.fixture(scope="module", autouse=True)
def hopper():
    if not first_gpu().startswith("9.0"):
        pytest.skip("these builds are chosen to fail on sm_90")


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    return tmp_path_factory.mktemp("made")


@pytest.fixture
def fix(cuwhy, made, tmp_path):
    def run(*command, options=(), **variables):
        report = tmp_path / "report.json"
        environment = {"XDG_CACHE_HOME": str(made)} | variables
        outcome = cuwhy("run", "--fix", f"--json={report}", *options, "--", *command, env=environment)
        print(outcome.out, outcome.err)
        outcome.report = [(f["severity"], f["code"]) for f in json.loads(report.read_text())["findings"]]
        return outcome

    return run


def program(folder, runtime):
    nvcc = shutil.which("nvcc") or pytest.skip("needs nvcc")
    options = ["-w", "-DBUILT_FOR=80", "-gencode=arch=compute_80,code=sm_80", f"-cudart={runtime}"]
    options += [f"-Xlinker=-rpath={Path(nvcc).resolve().parents[1] / 'lib64'}"]
    return toolkits.compile_once(toolkits.programs("first-use", folder) / runtime, nvcc, *options, SOURCE)


@pytest.mark.parametrize("loading", ["LAZY", "EAGER"])
@pytest.mark.parametrize("runtime", ["static", "shared"])
def test_each_way_through_the_runtime(fix, made, runtime, loading):
    outcome = fix(program(made, runtime), CUDA_MODULE_LOADING=loading)
    assert (outcome.out.split()[1::2], outcome.report) == (["ok"] * 16, REPAIRED)
    assert "11 kernels were translated on first use" in outcome.err


@pytest.mark.parametrize("loading", ["LAZY", "EAGER"])
@pytest.mark.parametrize("api", ["module", "library", "function"])
def test_each_way_through_the_driver(fix, made, api, loading):
    image = made / "large.cubin"
    steps, results = (" ".join(each) for each in zip(*first_use.WAYS.values(), strict=True))
    command = [sys.executable, first_use.__file__, image if image.exists() else first_use.build(image), api]
    outcome = fix(*command, *steps.split(), CUDA_MODULE_LOADING=loading)
    assert (outcome.out.strip(), outcome.report) == (results, REPAIRED)


@pytest.mark.parametrize(
    ("how", "code"),
    [("hollow", "gpu-too-new"), ("assert", "not-setup"), ("trap", "not-setup"), ("shared", "call-failed")],
)
def test_host_code_that_picks_by_the_gpu_is_suspected(fix, made, how, code):
    outcome = fix(program(made, "shared"), how)
    assert (outcome.status, outcome.report) == (1, [("error", code), *REPAIRED])
    assert "add --as-built" in outcome.err


@pytest.mark.parametrize("runtime", ["static", "shared"])
def test_as_built_sends_it_down_the_path_of_the_build(fix, made, runtime):
    outcome = fix(program(made, runtime), "hollow", options=["--as-built"])
    assert (outcome.out, outcome.report) == ("8.0 8 1000\n", REPAIRED * 2)
