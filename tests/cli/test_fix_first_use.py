"""Kernels that are translated on first use, `--kernels-used` and `--as-built`, against a stand-in driver."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import first_use
import fix_bench
import pytest
from first_use import LONG_NAME, WAYS
from fix_bench import TESTS, Bench, build_driver, tool

APIS = ["module", "library", "function"]
REPAIRED = [("note", "repaired")]
WANTED = [("error", "gpu-too-new"), *REPAIRED]
OFFER = "add --as-built"


@pytest.fixture(scope="module")
def made(tmp_path_factory, nvcc):
    folder = tmp_path_factory.mktemp("made")
    build_driver(folder, "first_use_driver.c")
    first_use.build(folder / "large.cubin")
    few = {name: first_use.BODIES[name] for name in ("k1", "k2", "hollow", "asserts")}
    for sm in (75, 90):
        first_use.build(folder / f"{sm}.cubin", sm, few)
    for name, sm in (("large", 80), ("75", 75), ("90", 90)):
        image = f"--image3=kind=elf,sm={sm},file={name}.cubin"
        tool("fatbinary", "-64", "--compress-all", f"--create={name}.fatbin", image, cwd=folder)
    return folder


@pytest.fixture
def bench(cuwhy, made, tmp_path):
    def command(steps, api="library", image="large.fatbin"):
        return [sys.executable, first_use.__file__, made / image, api, *steps.split()]

    bench = Bench(cuwhy, made, tmp_path)
    bench.environment |= {"PATH": os.environ["PATH"], "STANDIN_GPUS": "2"}
    bench.command = command
    bench.use = lambda *words, **options: bench.run(*command(*words), **options)
    return bench


def spy_on_ptxas(bench, script=""):
    """Returns the file that gets a line for each compilation."""
    bench.environment["PATH"] = fix_bench.spy_on_ptxas(bench.folder, script)
    return bench.folder / "compilations"


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("way", WAYS)
def test_each_way_to_use_a_kernel_reaches_the_real_one(bench, made, api, way):
    outcome = bench.use(WAYS[way][0], api, XDG_CACHE_HOME=str(made / "cache"))
    assert (outcome.out, outcome.report) == (WAYS[way][1], REPAIRED)


@pytest.mark.parametrize("api", APIS)
def test_several_gpus_and_a_fork(bench, api):
    steps = (
        "elsewhere:k1 all_devices:k2 fork:k3 launch:k3 device:1 " + "load " * (api == "module") + "launch:k1"
    )
    assert bench.use(steps, api).out.replace(" 0", "") == "1 2 3 3 1"


def test_every_driver_call_that_takes_a_kernel_is_wrapped_or_harmless():
    header = (Path(shutil.which("nvcc")).resolve().parents[1] / "include/cuda.h").read_text()
    declared = re.findall(r"CUDAAPI (\w+)\s*\(([^;]*)\);", re.sub(r"/\*.*?\*/", "", header, flags=re.S))
    kinds = r"CUfunction\b|CUkernel\b|KERNEL_NODE_PARAMS|CUgraphNodeParams|CUDA_LAUNCH_PARAMS"
    wrapped = re.findall(r"^\w+\((\w+),", (TESTS.parent / "src/shim/calls.def").read_text(), re.M)
    # A stub has the kernel's name and library. The rest prepare a cuLaunch, which is refused.
    harmless = r"cu(Func|Kernel)GetName|cuKernelGetLibrary|cuParamSet\w+|cuFuncSet(BlockShape|SharedSize)"
    others = {name for name, parameters in declared if re.search(kinds, parameters)} - set(wrapped)
    assert others and [name for name in others if not re.fullmatch(harmless, name)] == []


def test_a_launch_that_cannot_be_redirected_fails_cleanly(bench):
    assert bench.use("legacy:k1 launch:k1", "module").out == "error-801 1"


def test_only_what_is_used_is_compiled_and_only_once(bench):
    log = spy_on_ptxas(bench)
    for words in ("that took", "it came from the cache"):
        outcome = bench.use("find:k3 find:odd find:hollow launch:k1 launch:k2 launch:k1")
        assert (outcome.out, outcome.report, len(log.read_text())) == ("0 0 0 1 2 1", REPAIRED, 3)
        assert "repaired 1 module " in outcome.err and words in outcome.err
        assert "2 kernels were translated on first use, of 42 that waited for it" in outcome.err


def test_only_the_frame_takes_several_processors(bench):
    spy_on_ptxas(bench, f'echo "$1" >>{bench.folder}/options')
    bench.use("launch:k1")
    assert (bench.folder / "options").read_text().split() == ["--split-compile=8", "-arch=sm_90"]


def test_many_ranks_compile_each_kernel_once(bench):
    log = spy_on_ptxas(bench)
    script = 'for rank in 1 2 3 4; do "$@" >>results & done; wait'
    outcome = bench.run("sh", "-c", script, "sh", *bench.command("launch:k1 launch:k2"))
    assert sorted("".join((bench.folder / "results").read_text().split())) == list("11112222")
    assert len(log.read_text()) == 3 and "2 kernels were translated" in outcome.err


def test_changed_code_is_not_taken_from_the_cache(bench, made):
    log = spy_on_ptxas(bench)
    changed = first_use.BODIES | {"k40": first_use.BODIES["k39"]}
    other = first_use.build(bench.folder / "other.cubin", bodies=changed)
    assert other.stat().st_size == (made / "large.cubin").stat().st_size
    assert bench.use(f"launch:k1 load:{other} launch:k1", "module", "large.cubin").out == "1 0 1"
    assert len(log.read_text()) == 4


def test_it_works_without_a_cache(bench):
    outcome = bench.use("launch:k1", XDG_CACHE_HOME="/proc")
    assert outcome.out == "1" and "will not be cached" in outcome.err


@pytest.mark.parametrize("api", APIS)
def test_real_kernels_go_with_their_module_and_its_addresses_are_forgotten(bench, made, api):
    steps = f"launch:k1 launch:k3 loaded unload loaded load:{made}/90.cubin launch:k2 launch:k1"
    assert bench.use(steps, api).out == "1 3 3 0 0 0 2 1"


def test_a_small_module_is_translated_whole(bench):
    outcome = bench.use("launch:k1 launch:k2 loaded", "module", "75.cubin")
    assert (outcome.out, outcome.report) == ("1 2 1", REPAIRED) and "first use" not in outcome.err


def test_a_bare_cubin_that_fits_is_left_alone_and_hides_none_that_does_not(bench, made):
    assert bench.use("launch:k1", "module", "90.cubin").report == []
    assert bench.use(f"load:{made}/75.cubin launch:k2", "module", "90.cubin").out == "0 2"


def test_a_cubin_that_a_library_of_nvidias_loads_is_not_translated(bench, made):
    source = "int cuModuleLoadData(); int load(void *image) { void *m; return -cuModuleLoadData(&m, image); }"
    script = "import ctypes, sys; print(ctypes.CDLL(sys.argv[1]).load(open(sys.argv[2], 'rb').read()))"
    for name, result in (("libcudnn.so.9", "-209"), ("libmine.so", "0")):
        compile_ = ["cc", "-shared", "-fPIC", "-xc", "-", "-xnone", made / "libcuda.so.1", "-o", name]
        subprocess.run(compile_, input=source, text=True, cwd=bench.folder, check=True)
        assert bench.run(sys.executable, "-c", script, f"./{name}", made / "75.cubin").out == result


def test_a_kernel_that_cannot_be_translated_fails_alone(bench):
    outcome = bench.use("launch:odd launch:odd launch:k1")
    assert (outcome.out, outcome.report) == ("error-500 error-500 1", WANTED)
    assert outcome.all[0]["kernels"] == ["odd"] and OFFER not in outcome.err


@pytest.mark.parametrize("name", ["k7", LONG_NAME], ids=["short", "long"])
def test_a_kernel_that_the_compiler_rejects_fails_alone(bench, name):
    reject = 'echo "ptxas in.ptx, line 1; error   : Feature x"; exit 1'
    spy_on_ptxas(bench, f'grep -qs "entry k1(" -- "$2" "$3" || {{ {reject}; }}')
    outcome = bench.use(f"launch:{name} launch:k1")
    assert (outcome.out, outcome.report) == ("error-500 1", WANTED)
    assert name.startswith(outcome.all[0]["kernels"][0]) and "rejects it: Feature x" in outcome.err


@pytest.mark.parametrize("image", ["large.fatbin", "75.fatbin"])
def test_a_kernel_without_a_body_may_be_configured_but_not_launched(bench, image):
    outcome = bench.use("allow:hollow,1000 launch:k1", "library", image)
    assert (outcome.out, outcome.report) == ("0 1", REPAIRED)
    outcome = bench.use("allow:hollow,1000 launch:hollow launch:k1", "library", image)
    assert (outcome.out, outcome.report) == ("0 error-500 1", WANTED)
    assert "launches hollow, which has no body" in outcome.err and OFFER in outcome.err


def test_an_assertion_raises_the_doubt_only_after_translated_code(bench, made):
    outcome = bench.use("launch:asserts launch:k1")
    assert (outcome.out, outcome.report) == ("error-710 error-710", [("error", "not-setup"), *REPAIRED])
    assert OFFER in outcome.err and "not at fault" not in outcome.err
    outcome = bench.use(f"load:{made}/90.cubin launch:asserts")
    assert "not at fault" in outcome.err and OFFER not in outcome.err


@pytest.mark.parametrize("api", APIS)
def test_too_much_shared_memory_raises_the_doubt_only_for_translated_code(bench, api):
    for steps, severity, allowed in (
        ("allow:k1,300000", "warning", 232448),
        ("launch:k1,80000", "error", 49152),
    ):
        outcome = bench.use(f"{steps} launch:k2", api)
        assert (outcome.out, outcome.report) == ("error-1 2", [(severity, "call-failed"), *REPAIRED])
        assert f"which may have {allowed} here" in outcome.err and OFFER in outcome.err
        assert bench.use(f"{steps} launch:k2", api, "90.cubin", options=["--kernels-used=used"]).report == []


def test_the_kernels_of_all_processes_are_listed(bench):
    (bench.folder / "used").write_text("stale\n")
    script = f'"$@" launch:k2 launch:bump find:k3; "$@" launch:k2 is_real:k10 launch:{LONG_NAME} node:k4,k1'
    bench.run("sh", "-c", script, "sh", *bench.command(""), options=["--kernels-used", "used"])
    assert (bench.folder / "used").read_text() == f"bump\nk1\nk10\nk2\nk4\n{LONG_NAME}\n"


@pytest.mark.parametrize("api", APIS)
def test_kernels_are_listed_without_fix(bench, api):
    outcome = bench.use("find:k1 launch:k2", api, "90.cubin", fix=False, options=["--kernels-used=used"])
    assert (outcome.out, outcome.report, (bench.folder / "used").read_text()) == ("0 2", [], "k2\n")


def test_wrong_options_stop_before_the_run(cuwhy):
    for option, words in (("--as-built", "needs --fix"), ("--kernels-used=/proc/none/used", "cannot write")):
        outcome = cuwhy("run", option, "--", "echo", "ran")
        assert (outcome.status, outcome.out) == (2, "") and words in outcome.err


@pytest.fixture(scope="module")
def askers(made):
    def library(name, *options):
        source = TESTS / "standin" / "asker.c"
        command = [
            "cc",
            "-shared",
            "-fPIC",
            f"-Wl,-soname,{name}",
            source,
            *options,
            "libcuda.so.1",
            "-o",
            name,
        ]
        subprocess.run(command, cwd=made, check=True)

    library("libcudart.so.13", "-DRUNTIME", "-Wl,--default-symver,-Bsymbolic")
    for name, code in (
        ("libold.so", "75"),
        ("libnew.so", "90"),
        ("libcublas.so.13", "75"),
        ("libplain.so", ""),
    ):
        library(name, *[f'-DCODE="{code}.fatbin"'] * bool(code), "libcudart.so.13")


def ask(bench, names, options=("--as-built",)):
    script = "import ctypes, sys; print(*[each.ask() for each in [*map(ctypes.CDLL, sys.argv[1:])]])"
    return bench.run(sys.executable, "-c", script, *names.split(), options=options)


def test_as_built_goes_by_who_asks(bench, askers):
    outcome = ask(bench, "libold.so libcublas.so.13 libplain.so")
    assert (outcome.out, outcome.report) == ("75757575 90909090 75757575", REPAIRED)
    assert re.findall(r"(\S+) was told 7.5", outcome.err) == ["libold.so", "libplain.so"]
    assert ask(bench, "libold.so libnew.so").out == "75757575 90909090"
    assert ask(bench, "libold.so", options=()).out == "90909090"


def test_as_built_says_when_it_has_no_effect(bench, askers):
    outcome = ask(bench, "libplain.so libcublas.so.13 libnew.so")
    assert (outcome.out, outcome.report) == ("90909090 90909090 90909090", [("warning", "repaired")])
    outcome = bench.use("launch:k1 launch:hollow", options=["--as-built"])
    assert (outcome.out, outcome.report) == ("1 1", [("warning", "repaired"), *REPAIRED])
    assert "--as-built did not change" in outcome.err and "then does nothing" in outcome.err
