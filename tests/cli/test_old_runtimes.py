"""`cuwhy run` and `run --fix` under runtimes 9.2 to 11.8, with stand-ins for the driver and the runtime."""

import contextlib
import os
import pty
import subprocess
import sys

import pytest
from fix_bench import DEMANDING, MODEST, TESTS, Bench, build_driver, tool
from traced import cc, evidence

PLAY = (
    "import ctypes, sys; sys.exit(ctypes.CDLL(sys.argv[1]).play(sys.argv[2].encode()) and int(sys.argv[3]))"
)
REPAIRED = [("note", "repaired")]


def library(bench, name, **modules):
    """Each module is named after the kernel that the runtime looks up in it, and is (sm, its PTX's body). For
    an sm below 90 it holds only machine code."""
    lines = []
    for kernel, (sm, body) in modules.items():
        image = (
            "ptx",
            sm,
            bench.ptx(body or MODEST.replace("modest", kernel), f"sm_{sm}", name=f"{kernel}.ptx"),
        )
        if sm < 90:
            tool("ptxas", f"-arch=sm_{sm}", image[2], "-o", f"{kernel}.cubin", cwd=bench.folder)
            image = "elf", sm, f"{kernel}.cubin"
        lines += [f'MODULE({kernel}, "{bench.folder / bench.container(kernel, image)}")']
    path = bench.folder / name
    cc(
        "-shared",
        "-fPIC",
        "-DMODULES=" + " ".join(lines),
        TESTS / "standin/old_runtime.c",
        f"-Wl,-soname,{name}",
        "-o",
        path,
    )
    return path


@pytest.fixture(scope="module")
def made(tmp_path_factory, cuwhy):
    folder = tmp_path_factory.mktemp("made")
    build_driver(folder)
    bench = Bench(cuwhy, folder, folder)
    library(bench, "libops.so", scale=(100, None), shift=(100, None), spare=(100, None))
    return folder


@pytest.fixture
def bench(cuwhy, made, tmp_path):
    return Bench(cuwhy, made, tmp_path)


@pytest.fixture
def play(bench, made):
    def play(kernels, file=made / "libops.so", status=1, version=10020, **more):
        """`status` is what the program ends with if its last launch fails."""
        return bench.run(
            sys.executable, "-c", PLAY, file, kernels, str(status), STANDIN_RUNTIME=str(version), **more
        )

    return play


@pytest.mark.parametrize(
    ("version", "error"), [(9020, 48), (10000, 48), (10020, 209), (11000, 209), (11080, 209)]
)
def test_the_kernel_is_named_and_repaired(play, made, version, error):
    before = play("shift", version=version, fix=False)
    assert (before.status, before.out, before.report) == (1, str(error), [("error", "gpu-too-old")])
    (finding,) = before.all
    assert (finding["kernels"], finding["files"], finding["certainty"]) == (
        ["shift"],
        [str(made / "libops.so")],
        "certain",
    )
    assert "returned error 209" in evidence(finding)
    after = play("shift", version=version)
    assert (after.status, after.out, after.report) == (0, "0:100", REPAIRED)


def test_refused_code_counts_only_if_it_is_used(play):
    assert play("", fix=False).report == []
    assert play("scale spare", status=0, fix=False).all[0]["kernels"] == ["scale", "spare"]


def test_refused_code_is_a_suspect_when_the_command_fails_otherwise(bench, made):
    script = f"import ctypes; ctypes.CDLL('{made}/libops.so').play(b''); exit(3)"
    outcome = bench.run(sys.executable, "-c", script, STANDIN_RUNTIME="10020", fix=False)
    assert (outcome.report, outcome.all[0]["certainty"]) == ([("warning", "gpu-too-old")], "possible")
    assert bench.run(sys.executable, "-c", script, STANDIN_RUNTIME="10020").report == REPAIRED


def test_a_replacement_that_the_driver_refuses_gives_way_to_the_original(play):
    outcome = play("scale", STANDIN_TABLE="picky")
    assert (outcome.out, outcome.report) == ("209", [("error", "gpu-too-old")])
    assert "the driver refuses the result with error 200" in outcome.err


def test_an_unknown_table_is_left_alone_with_a_note(play, bench):
    outcome = play("scale", STANDIN_TABLE="huge")
    assert (outcome.out, bench.links) == ("209", 0)
    assert "has an unknown shape" in outcome.err


def test_a_profiler_gets_its_reports_and_no_others(play):
    assert play("scale", fix=False).out == "209"
    outcome = play("scale", fix=False, STANDIN_PROFILER="1")
    assert (outcome.out, outcome.all[0]["kernels"]) == ("**209", ["scale"])


def test_a_kernel_that_is_left_out_fails_cleanly_and_is_an_error_only_if_launched(bench, play):
    file = library(bench, "libpart.so", demanding=(100, MODEST + DEMANDING), scale=(100, None))
    unused = play("scale", file)
    assert (unused.out, unused.report, unused.all[0]["kernels"]) == (
        "0:100",
        [("warning", "repaired")],
        ["demanding"],
    )
    used = play("demanding scale", file)
    assert (used.out, used.report) == ("98 0:100", [("error", "gpu-too-old"), ("warning", "repaired")])
    assert "the program needs demanding" in used.err


def test_machine_code_is_translated_and_the_summary_says_so(bench, play):
    store = ".reg .b64 p; ld.param.u64 p, [out]; st.global.u32 [p], 0x5eedf00d; ret;"
    odd = MODEST.replace("modest", "odd").replace("ret;", store)
    file = library(bench, "libold.so", scale=(75, None), odd=(75, MODEST + odd))
    # The instruction that holds the number becomes one that no GPU has.
    content = bytearray(file.read_bytes())
    at = content.index((0x5EEDF00D).to_bytes(4, "little")) - 4
    content[at : at + 2] = b"\xff\xff"
    file.write_bytes(content)
    assert play("scale", file, fix=False).report == [("error", "gpu-too-new")]
    outcome = play("scale", file)
    assert (outcome.out, outcome.report) == ("0:75", [("warning", "repaired")])
    assert "translated" in evidence(outcome.all[0]) and outcome.all[0]["kernels"] == ["odd"]
    used = play("odd", file)
    assert (used.out, used.report) == ("500", [("error", "gpu-too-new"), ("warning", "repaired")])


@pytest.mark.parametrize("fix", [False, True])
@pytest.mark.parametrize(
    ("name", "severity"), [("libcublas.so.10.0", "error"), ("libcublas.so.11", "warning")]
)
def test_a_failed_launch_that_a_library_swallows(bench, play, name, severity, fix):
    file = library(bench, name, volta_sgemm=(75, None), generic=(90, None))
    outcome = play("volta_sgemm generic", file, status=0, fix=fix)
    assert (outcome.status, outcome.out, bench.links) == (0, "209 0:0", 0)
    assert [(each["severity"], each["kernels"]) for each in outcome.all] == [(severity, ["volta_sgemm"])]
    assert f"inside {name}" in outcome.err


@pytest.mark.parametrize(
    ("name", "report"), [("libcudnn.so.7", [("error", "gpu-too-new")]), ("libcudnn.so.9", [])]
)
@pytest.mark.parametrize("sm", [75, 90])
def test_fix_says_when_a_library_that_lacks_kernels_is_loaded(bench, play, name, report, sm):
    outcome = play("generic", library(bench, name, special=(sm, None), generic=(90, None)))
    assert (outcome.status, outcome.report) == (0, report)


def test_ptx_of_nvidias_for_a_newer_gpu_is_left_alone(bench, play):
    outcome = play("generic", library(bench, "libcublas.so.11", special=(100, None), generic=(90, None)))
    assert (outcome.status, outcome.report, bench.links) == (0, [], 0)


def test_all_modules_are_compiled_ahead_and_once(play, bench):
    """The stand-in's linker waits for a second one to start, if there is a processor for that."""
    cold = play("scale", STANDIN_LINKER="sociable" if len(os.sched_getaffinity(0)) > 1 else "")
    assert (cold.out, bench.links) == ("0:100", 3)
    assert "repaired 3 modules" in cold.err and "cache" not in cold.err
    warm = play("scale")
    assert (warm.out, bench.links) == ("0:100", 3)
    assert "it came from the cache" in warm.err


def test_a_terminal_gets_a_progress_bar(program, bench, made):
    ours, theirs = pty.openpty()
    variables = bench.environment | {
        "STANDIN_RUNTIME": "10020",
        "STANDIN_LINKER": "leisurely",
        "TERM": "xterm",
    }
    command = [program, "run", "--fix", sys.executable, "-c", PLAY, made / "libops.so", "scale", "1"]
    assert subprocess.check_output(command, env=variables, stderr=theirs) == b"0:100 "
    os.close(theirs)
    shown = b""
    with contextlib.suppress(OSError):
        while more := os.read(ours, 65536):
            shown += more
    os.close(ours)
    bar, summary = shown.rsplit(b"\r\033[K", 1)
    assert b"] 0/3, " in bar and b"libops.so for sm_90" in bar
    assert b"repaired 3 modules" in summary
