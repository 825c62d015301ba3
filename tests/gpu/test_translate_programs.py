"""Programs and published packages without PTX run under `run --fix` and after `patch`, on sm_90 or later."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import fix_builds
import packages
import pytest
import toolkits

PROGRAMS = Path(__file__).with_name("translate_programs")
SEARCHED = os.environ.get("LD_LIBRARY_PATH", "")
RUNTIME_OUTPUT = """kernel: 40 0.25 text 1099511627776
variables: 0 66, 22 480 21 32
attributes: 4000 64
assert: 710
"""


@pytest.fixture
def fix(cuwhy, tmp_path):
    def run(*command, **variables):
        outcome = cuwhy("run", "--fix", "--", *command, env={"XDG_CACHE_HOME": str(tmp_path)} | variables)
        print(outcome.out, outcome.err)
        return outcome

    return run


def without_ptx(source, sm, folder, *options):
    code = f"-gencode=arch=compute_{sm},code=sm_{sm}"
    return toolkits.compile_once(folder / "program", "nvcc", code, *options, source)


@pytest.mark.parametrize(("sm", "link"), [(75, "-rdc=false"), (86, "-rdc=false"), (80, "-rdc=true")])
def test_variables_printf_malloc_and_assert(fix, tmp_path, sm, link):
    program = without_ptx(PROGRAMS / "runtime.cu", sm, tmp_path, link)
    outcome = fix(program, PATH=fix_builds.PATH_WITHOUT_PTXAS)
    assert outcome.out == RUNTIME_OUTPUT
    assert "Assertion `number == 1` failed" in outcome.err and "translated" in outcome.err


def test_a_kernel_that_may_start_early_waits_for_the_one_before(fix, tmp_path):
    source = PROGRAMS / "early_launch.cu"
    writer = toolkits.compile_once(tmp_path / "writer.o", "nvcc", "-c", "-arch=sm_90", "-DWRITER", source)
    assert fix(without_ptx(source, 80, tmp_path, writer)).out == "saw 1, from compute_80\n"


@pytest.mark.parametrize("sm", [75, 86])
def test_thrust_is_right(fix, tmp_path, sm):
    outcome = fix(without_ptx(fix_builds.SOURCES / "cub_check.cu", sm, tmp_path))
    assert outcome.out == f"error 0 ptxVersion {sm} binaryVersion 90\nreduce right\nscan right\nsort right\n"


@pytest.mark.parametrize(
    ("wheel", "member", "version"), packages.SMALL, ids=[each[0] for each in packages.SMALL]
)
def test_a_small_library_is_right(fix, tmp_path, wheel, member, version):
    library = packages.extract(wheel, member, tmp_path)
    command = [sys.executable, PROGRAMS / "small_library.py", library, packages.runtime(version)]
    assert subprocess.run(command, capture_output=True, text=True).stdout != "right\n"
    assert fix(*command).out == "right\n"


def graph_checks(wheel, folder, runtime="10.2"):
    pytest.importorskip("torch")
    zipfile.ZipFile(wheel).extractall(folder / "site")
    command = [sys.executable, PROGRAMS / "graphs.py", folder / "site", "cuda:0"]
    return ["env", f"LD_LIBRARY_PATH={packages.runtime(runtime).parent}:{SEARCHED}", *command]


@pytest.mark.parametrize(("wheel", "runtime"), [(packages.DGL, "10.2"), (packages.OLDER_DGL, "9.2")])
def test_dgl_is_right_under_run_fix(fix, tmp_path, wheel, runtime):
    outcome = fix(*graph_checks(packages.wheel(wheel), tmp_path, runtime))
    assert outcome.status == 0 and outcome.out.startswith("9 of 9")


def test_dgl_is_right_as_a_patched_wheel(cuwhy, tmp_path):
    (tmp_path / "patched").mkdir()
    variables = {"XDG_CACHE_HOME": str(tmp_path)}
    outcome = cuwhy("patch", packages.wheel(packages.DGL), "-o", tmp_path / "patched", env=variables)
    print(outcome.out, outcome.err)
    assert outcome.status == 0
    [patched] = (tmp_path / "patched").glob("*.whl")
    done = subprocess.run(graph_checks(patched, tmp_path), stdout=subprocess.PIPE, text=True)
    print(done.stdout)
    assert done.returncode == 0 and done.stdout.startswith("9 of 9")
