"""Fixtures for the tests that drive the cuwhy program. CUWHY names the program."""

import importlib.util
import json
import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest
import standin

ROOT = Path(__file__).resolve().parent.parent
SCHEMA = ROOT / "docs" / "schema.json"
# What would let the machine that runs the tests into their results.
SCRUBBED = ("CUDA_", "CONDA_", "VIRTUAL_ENV", "NO_COLOR", "PYTHONPATH")


def pytest_addoption(parser):
    parser.addoption(
        "--rewrite", action="store_true", help="rewrite the kept outputs that a test compares with"
    )


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def findings(self):
        return self.json["findings"]

    @property
    def codes(self):
        return [finding["code"] for finding in self.findings]

    @property
    def errors(self):
        return [finding["code"] for finding in self.findings if finding["severity"] == "error"]

    @property
    def verdicts(self):
        return [(result["verdict"], result["error"]) for result in self.json["results"]]


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keeps what `patch` and `run --fix` compile out of the user's own cache."""
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def program():
    return Path(os.environ.get("CUWHY", ROOT / "build" / "cuwhy")).resolve()


@pytest.fixture(scope="session")
def cuwhy(program):
    """Runs cuwhy. Whatever it prints for --json is checked against the schema."""

    def run(*args, env=None, cwd=None, stdin=b""):
        clean = {name: value for name, value in os.environ.items() if not name.startswith(SCRUBBED)}
        # A sanitizer's report must not pass for exit status 1.
        clean |= {"ASAN_OPTIONS": "exitcode=99", "UBSAN_OPTIONS": "exitcode=99"}
        done = subprocess.run(
            [program, *args], env=clean | (env or {}), cwd=cwd, input=stdin, capture_output=True, timeout=300
        )
        outcome = Outcome(done.returncode, done.stdout.decode(), done.stderr.decode(errors="replace"))
        assert outcome.status != 99, outcome.err
        validating = "--json" in args and args[0] != "run" and outcome.out and SCHEMA.exists()
        # `make test` installs jsonschema; a GPU node may lack it.
        if validating and importlib.util.find_spec("jsonschema"):
            import jsonschema

            jsonschema.Draft202012Validator(json.loads(SCHEMA.read_text())).validate(outcome.json)
        return outcome

    return run


@pytest.fixture(scope="session")
def nvcc():
    """Runs the nvcc of CUDA 13, which `make test` installs where it is missing."""
    path = shutil.which("nvcc")
    assert path, "nvcc is not on PATH"

    def run(*args, cwd=None):
        done = subprocess.run([path, *args], cwd=cwd, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr

    return run


@pytest.fixture
def check(cuwhy, tmp_path):
    """Writes bytes to a file and checks it, as JSON."""

    def run(data, *args, name="libtest.so", env=None):
        (tmp_path / name).write_bytes(data)
        return cuwhy("check", tmp_path / name, "--json", *args, env=env)

    return run


@pytest.fixture(scope="session")
def machine(tmp_path_factory):
    """Gives the environment of a machine with the stand-in driver."""
    folder = standin.build(tmp_path_factory.mktemp("driver"))
    return lambda gpus, **variables: standin.environment(folder, gpus, **variables)
