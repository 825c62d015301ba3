"""`cuwhy run --fix` on a GPU of compute capability 9.0 with a driver for CUDA 13.0.

tests/support/fix_builds.py says how to supply the programs that other toolkits build.
"""

import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import fix_builds
import probes
import pytest
import toolkits
from fix_builds import BUILDS, FAILING, SOURCES
from traced import first_gpu

LOADER = [sys.executable, Path(fix_builds.__file__).with_name("fix_loader.py")]
KERNEL = "launch:_Z10which_archPi"


@pytest.fixture(scope="module", autouse=True)
def hopper():
    if not first_gpu().startswith("9.0, 580."):
        pytest.skip("these builds are chosen to fail on sm_90 with driver 580")


@pytest.fixture
def built(tmp_path):
    return lambda name: fix_builds.build(name, tmp_path) or pytest.skip(f"needs CUDA {BUILDS[name][0]}")


@pytest.fixture
def fix(cuwhy, tmp_path):
    def run(*command, **variables):
        report = tmp_path / "report.json"
        environment = {"XDG_CACHE_HOME": str(tmp_path / "cache"), "CUDA_CACHE_DISABLE": "1"}
        environment |= {"PATH": fix_builds.PATH_WITHOUT_PTXAS} | variables
        outcome = cuwhy("run", "--fix", f"--json={report}", "--", *command, env=environment)
        print(outcome.out, outcome.err)
        outcome.report = [(f["severity"], f["code"]) for f in json.loads(report.read_text())["findings"]]
        return outcome

    return run


def untouched(*command):
    return subprocess.run(command, capture_output=True, text=True)


@pytest.mark.parametrize("row", FAILING, ids=lambda row: row["name"])
def test_a_failing_build_is_repaired(fix, built, row):
    program = built(row["name"])
    before = untouched(program)
    assert before.stdout == f"{row['error']}\t0\n"
    after = fix(program)
    ptx = re.findall(r"compute_(\d+)", probes.targets(row))
    source = ptx[0] if ptx else re.findall(r"sm_(\d+)", probes.targets(row))[-1]
    assert (after.status, after.out) == (0, f"0\t{source}0\n")
    assert after.report == [("note", "repaired")]
    assert "by the driver" in after.err and ("translated" in after.err) == (not ptx)
    again = fix(program)
    assert again.out == after.out and "from the cache" in again.err


def test_new_ptx_keeps_a_suffix_that_fits(fix, built):
    assert fix(built("new-ptx90a")).out == "0\t900\n"


@pytest.mark.parametrize("name", [name for name in BUILDS if name.startswith("cub-")])
def test_thrust_is_right(fix, built, name):
    version = 120 if name.endswith("120") else 100
    expected = f"error 0 ptxVersion {version} binaryVersion 90\nreduce right\nscan right\nsort right\n"
    assert fix(built(name)).out == expected


@pytest.mark.parametrize("loading", ["LAZY", "EAGER"])
@pytest.mark.parametrize("name", [name for name in BUILDS if name.startswith("state-")])
def test_module_state_is_right(fix, built, name, loading):
    program = built(name)
    assert untouched(program).returncode != 0
    outcome = fix(program, CUDA_MODULE_LOADING=loading)
    verdicts = [line.split()[1] for line in outcome.out.splitlines()]
    assert outcome.status == 0 and len(verdicts) >= 11 and set(verdicts) == {"right"}
    assert outcome.report == [("note", "repaired")] and "by the driver" in outcome.err


@pytest.mark.parametrize("name", ["partial-12", "partial-13"])
def test_one_rejected_kernel_fails_alone(fix, built, name):
    program = built(name)
    outcome = fix(program, "modest", "demanding", "modest")
    assert outcome.out == "modest 0 42\ndemanding 500 0\nmodest 0 42\n"
    assert outcome.report == [("error", "gpu-too-old"), ("warning", "repaired")]
    assert "demanding(unsigned long long*)" in outcome.err and "add.f32x2" in outcome.err
    assert fix(program, "modest").report == [("warning", "repaired")]


@pytest.mark.parametrize("name", ["cub-12-120", "state-12"])
def test_with_ptxas_on_the_path(fix, built, name):
    outcome = fix(built(name), PATH=os.environ["PATH"])
    assert "by ptxas" in outcome.err and " right" in outcome.out
    assert outcome.out == fix(built(name)).out


def test_an_instruction_that_is_new_to_the_driver_takes_a_newer_ptxas(fix, built):
    for toolkit in map(str, toolkits.FOLDERS):
        if "release 13.2" in untouched(f"{toolkit}/bin/ptxas", "--version").stdout:
            outcome = fix(built("novel"), CUDA_HOME=toolkit)
            assert (outcome.status, outcome.report) == (0, [("note", "repaired")])
            assert "malloc right" in outcome.out and "compiled by ptxas 13.2" in outcome.err
            return
    pytest.skip("needs the ptxas of CUDA 13.2")


def test_features_of_another_gpu_are_refused(fix, built):
    program = built("specific")
    outcome = fix(program, "demanding")
    assert outcome.out == untouched(program, "demanding").stdout == "demanding 209 0\n"
    assert outcome.report == [("error", "gpu-too-old")]
    assert "tcgen05.fence" in outcome.err and "compute_100a" in outcome.err


@pytest.mark.parametrize(
    ("step", "form"),
    [("data", "ptx"), ("file", "ptx"), ("data", "fatbin"), ("file", "fatbin"), ("library", "fatbin")],
)
def test_the_driver_api(fix, nvcc, tmp_path, step, form):
    image = tmp_path / f"image.{form}"
    nvcc(f"-{form}", "-arch=sm_100", probes.SOURCE, "-o", image)
    assert fix(*LOADER, f"{step}:{image}", KERNEL).out == "0 0:1000\n"


def test_the_programs_own_link(fix, nvcc, tmp_path):
    ptx = tmp_path / "new.ptx"
    nvcc("-ptx", "-arch=sm_80", probes.SOURCE, "-o", ptx)
    ptx.write_text(ptx.read_text().replace(".version 9.0", ".version 9.2"))
    assert untouched(*LOADER, f"link:{ptx}").stdout == "222\n"
    assert fix(*LOADER, f"link:{ptx}", KERNEL).out == "0 0:800\n"


@pytest.mark.parametrize(
    "setting",
    [
        "CUDA_FORCE_PTX_JIT=1",
        "CUDA_VISIBLE_DEVICES=[0]",
        "CUDA_VISIBLE_DEVICES=0,0",
        "CUDA_VISIBLE_DEVICES=99",
    ],
)
def test_a_harmful_variable_is_corrected(fix, built, setting):
    name, value = setting.split("=")
    outcome = fix(built("native"), **{name: value})
    assert outcome.out == "0\t900\n" and outcome.report == [("note", "repaired")]


def test_a_variable_that_a_script_sets(fix, built):
    assert fix("env", "CUDA_FORCE_PTX_JIT=1", built("native")).out == "0\t900\n"


def test_many_ranks_at_once(fix, built):
    outcome = fix("sh", "-c", 'for rank in 1 2 3 4 5 6; do "$0" & done; wait', built("sass100-ptx100"))
    assert outcome.out == "0\t1000\n" * 6 and "repaired 1 module " in outcome.err


def test_a_pytorch_extension_matches_its_native_build(fix, tmp_path):
    pytest.importorskip("torch")
    script = [sys.executable, SOURCES / "extension.py"]

    def build(architecture):
        folder = tmp_path / architecture
        folder.mkdir()
        environment = os.environ | {"TORCH_CUDA_ARCH_LIST": architecture}
        subprocess.run([*script, "build", folder], env=environment, check=True)
        return folder, untouched(*script, "use", folder)

    with ThreadPoolExecutor() as pool:
        (_, native), (foreign, failed) = pool.map(build, ["9.0", "12.0+PTX"])
    assert native.returncode == 0, native.stderr
    assert "no kernel image" in failed.stderr
    outcome = fix(*script, "use", foreign)
    assert outcome.out == native.stdout and len(outcome.out.split()) == 4
    assert outcome.report == [("note", "repaired")] and "1 module of sample.so for" in outcome.err
