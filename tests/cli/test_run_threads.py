"""The shim under ThreadSanitizer.

The sanitizer calls dlsym before it is ready, so here the shim's dlsym has another name, and the program is
linked to this copy of the shim, which is not preloaded. `cuwhy run` reads its records all the same.
"""

import first_use
import fix_bench
import pytest
from traced import SOURCE, STANDIN, build_driver, cc, trace

SOURCES = STANDIN.parents[1] / "src"


@pytest.fixture(scope="module")
def sanitized(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sanitized")
    build_driver(folder)
    shim, options = folder / "shim.so", ("-g", "-fsanitize=thread", "-Ddlsym=watched_dlsym")
    sources = (SOURCES / "shim").glob("*.c")
    cc(*options, "-Wno-tsan", "-shared", "-fPIC", "-fvisibility=hidden", f"-I{SOURCES}", *sources, "-o", shim)
    cc(*options, SOURCE, shim, "-o", folder / "program")
    return folder


@pytest.mark.parametrize("options", [[], ["--fix"]], ids=["run", "fix"])
@pytest.mark.parametrize(
    ("scenario", "codes"),
    [
        ("churn", []),
        ("stress", []),
        ("legal", []),
        ("race", ["handle-misuse"]),
        ("late-race", ["handle-misuse"]),
    ],
)
def test_threads_do_not_race_in_the_shim(cuwhy, sanitized, tmp_path, scenario, codes, options):
    command = ["env", "-u", "LD_PRELOAD", sanitized / "program", scenario, "2000"]
    variables = {"LD_LIBRARY_PATH": str(sanitized), "XDG_CACHE_HOME": str(tmp_path)}
    variables["TSAN_OPTIONS"] = "report_thread_leaks=0"  # a forked child cannot join any
    result = trace(cuwhy, tmp_path, command, options, env=variables)
    assert "ThreadSanitizer" not in result.err
    assert result.out.startswith("result ")
    assert result.document["run"]["cuda_processes"] >= 1
    assert [finding["code"] for finding in result.findings if finding["severity"] == "error"] == codes


def test_first_uses_do_not_race(cuwhy, sanitized, nvcc, tmp_path):
    fix_bench.build_driver(tmp_path, "first_use_driver.c")
    source = STANDIN / "first_use_threads.c"
    cc("-g", "-fsanitize=thread", source, sanitized / "shim.so", "-o", tmp_path / "program")
    command = ["env", "-u", "LD_PRELOAD", tmp_path / "program", first_use.build(tmp_path / "large.cubin")]
    variables = {"LD_LIBRARY_PATH": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path)}
    result = trace(cuwhy, tmp_path, command, ["--fix"], env=variables)
    assert "ThreadSanitizer" not in result.err
    assert (result.out, [finding["code"] for finding in result.findings]) == ("0 wrong\n", ["repaired"])
