"""The Python package, installed by pip from $CUWHY_PACKAGE or a new sdist, and used outside the tree."""

import json
import os
import shutil
import sys
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture(scope="module")
def wheel(call, tmp_path_factory):
    if "CUWHY_PACKAGE" in os.environ:
        return Path(os.environ["CUWHY_PACKAGE"]).resolve()
    folder = tmp_path_factory.mktemp("package")
    # This makes the sdist, and the wheel from that. Optimising would only double the time.
    call(sys.executable, "-m", "build", "-Ccmake.build-type=Debug", "--outdir", folder, ROOT)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def venv(wheel, call, tmp_path_factory):
    folder = tmp_path_factory.mktemp("with space") / "venv"
    call(sys.executable, "-m", "venv", folder)
    call(folder / "bin/python", "-m", "pip", "install", "--no-index", wheel)
    return folder


@pytest.fixture(scope="module")
def python(venv, extension, call):
    """Runs code in the environment, which is not activated, with FILE naming the extension."""

    def run(code, status=0):
        code = f"import cuwhy, json, pathlib\nFILE = {str(extension)!r}\n{textwrap.dedent(code)}"
        return call(venv / "bin/python", "-c", code, status=status, cwd=venv, env={"PATH": "/nowhere"})

    return run


def test_the_program_is_installed(venv, extension, call):
    done = call(venv / "bin/cuwhy", "check", extension, "--gpu", "T4", status=1, cwd=venv)
    assert "error[gpu-too-old]" in done.stdout
    assert (venv / "share/man/man1/cuwhy.1").is_file()
    assert next(venv.glob("lib/*/site-packages/cuwhy/py.typed"))


def test_patch_writes_a_copy_and_says_when_there_is_none(python, tmp_path):
    python(f"""
        copy = pathlib.Path({str(tmp_path)!r}) / "copy.so"
        assert cuwhy.patch(FILE, gpu="T4", dry_run=True).written == () and not copy.exists()
        result = cuwhy.patch(FILE, output=copy, gpu="T4")
        assert (result.status, result.written, result.findings[0].code) == (0, (str(copy),), "repaired")
        assert cuwhy.check(copy, gpu="T4").status == 0
        assert cuwhy.patch(copy, output=copy.with_name("again.so"), gpu="T4").status == 2
        names = copy.with_name("used.txt")
        names.write_text("not a name")
        try:
            cuwhy.patch(FILE, gpu="T4", dry_run=True, kernels=names)
            raise AssertionError("the list was not read")
        except cuwhy.Error as error:
            assert "used.txt:1" in str(error)
    """)


def test_run_preloads_its_library(venv, call):
    done = call(
        venv / "bin/cuwhy", "run", "--", "sh", "-c", "cat /proc/self/maps; exit 7", status=7, cwd=venv
    )
    assert "cuwhy" in done.stdout


def test_python_m_leaves_signals_as_they_were(venv, call):
    words = ["grep", "SigIgn", "/proc/self/status"]
    direct = call(venv / "bin/cuwhy", "run", *words).stdout
    assert call(venv / "bin/python", "-m", "cuwhy", "run", *words, cwd=venv).stdout == direct


def test_it_works_from_a_target_folder(wheel, venv, extension, call, tmp_path):
    call(venv / "bin/python", "-m", "pip", "install", "--no-index", "--target", tmp_path, wheel)
    code = f"import cuwhy; print(cuwhy.__file__, cuwhy.check({str(extension)!r}, gpu='8.6').status)"
    done = call(sys.executable, "-c", code, env={"PYTHONPATH": tmp_path}, cwd="/")
    assert done.stdout == f"{tmp_path}/cuwhy/__init__.py 0\n"


def test_check_gives_typed_values(python):
    python("""
        report = cuwhy.check(pathlib.Path(FILE), gpu=["T4", "8.6", "12.0"])
        assert report.status == 1
        assert [(r.gpu.cc, r.verdict, r.error) for r in report.results] == [
            ("7.5", "fails", 209), ("8.6", "native", 0), ("12.0", "jit", 0)]
        (error,) = report.errors
        assert (error.code, error.files, error.gpu.cc) == ("gpu-too-old", (FILE,), "7.5")
        assert error.evidence[0].text and error.fixes[0].text
        assert cuwhy.check(FILE, gpu="12.0", require_native=True, strict=True).status == 1
        assert cuwhy.check(FILE, gpu="8.6", driver="535").errors[0].code == "driver-too-old"
    """)


def test_an_import_fails_with_what_the_program_prints(python, cuwhy, extension):
    assert python("cuwhy.check(FILE, gpu='8.6').raise_on_error()").stderr == ""
    said = python("cuwhy.check(FILE, gpu='T4').raise_on_error()", status=1).stderr
    assert (
        said.partition("Incompatible: ")[2].strip()
        == cuwhy("check", extension, "--gpu=T4").out.split("\n\n")[0].strip()
    )


def test_a_name_stays_a_name(python):
    python("""
        import shutil
        name = shutil.copy(FILE, "--gpu=\\x1b[2J.so")
        report = cuwhy.check(name, gpu="T4")
        assert report.results[0].file == name and "\\x1b" not in str(report)
    """)


@pytest.mark.parametrize(
    "question, reason",
    [
        ("check(FILE, gpu='RTX 3091')", "unknown GPU"),
        ("check(FILE, gpu=[])", "--gpu needs"),
        ("check('/no/such/file', gpu='8.6')", "No such file"),
        ("gpus(timeout=-1)", "--timeout takes"),
    ],
)
def test_a_bad_question_raises_error(question, reason, python):
    assert reason in python(f"try: cuwhy.{question}\nexcept cuwhy.Error as error: print(error)").stdout


def test_explain_reads_text(python):
    python("""
        text = "CUDA error: no kernel image is available for execution on the device\\n"
        text += "The current PyTorch install supports CUDA capabilities sm_60 sm_70."
        assert cuwhy.explain(text, gpu="RTX 3090").findings[0].code == "gpu-too-new"
        assert cuwhy.explain("CUDA out of memory. Tried to allocate 2 GiB").findings[0].code == "not-setup"
    """)


def test_without_paths_the_interpreters_environment_is_checked(python, venv, extension):
    copy = Path(shutil.copy(extension, next(venv.glob("lib/*/site-packages"))))
    assert str(copy) in python("print([result.file for result in cuwhy.check(gpu='8.6').results])").stdout


def test_gpus_tells_of_this_machine(python, cuwhy):
    done = python("m = cuwhy.gpus(); print(json.dumps([m.status, [g.cc for g in m.gpus], m.driver]))")
    expected = cuwhy("gpus", "--json")
    gpus = [gpu.get("cc") for gpu in expected.json["gpus"]]
    assert json.loads(done.stdout) == [expected.status, gpus, expected.json["driver"].get("version")]


def test_a_source_build_names_the_packages_that_it_lacks(call, tmp_path):
    nowhere = [f"-DCMAKE_FIND_ROOT_PATH={tmp_path}", "-DCMAKE_FIND_ROOT_PATH_MODE_INCLUDE=ONLY"]
    said = call("cmake", "-S", ROOT, "-B", tmp_path, *nowhere, status=1).stderr
    assert "apt install libarchive-dev libjansson-dev" in said
    assert "dnf install libarchive-devel" in said and "conda-forge libarchive" in said
