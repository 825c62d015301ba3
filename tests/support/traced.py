"""What the tests of `cuwhy run` share, with the stand-in driver and on a GPU."""

import importlib.util
import json
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).resolve().parent.parent / "gpu" / "run_programs"
STANDIN = PROGRAMS.parents[1] / "standin"
SOURCE = STANDIN / "run_program.c"
SCHEMA = PROGRAMS.parents[2] / "docs" / "schema.json"
needs_gpu = pytest.mark.skipif(not shutil.which("nvidia-smi"), reason="needs an NVIDIA GPU")


def cc(*arguments):
    subprocess.run(["cc", "-D_GNU_SOURCE", *arguments], check=True)


def build_driver(folder):
    driver = folder / "libcuda.so.1"
    cc("-shared", "-fPIC", "-Wl,-Bsymbolic,-soname,libcuda.so.1", STANDIN / "run_driver.c", "-o", driver)
    return driver


@dataclass
class Traced:
    status: int  # negative for a signal
    out: str
    err: str
    document: dict

    @property
    def findings(self):
        return self.document["findings"]

    def only(self, code, severity="error"):
        """The one finding that there must be."""
        assert [(each["code"], each["severity"]) for each in self.findings] == [(code, severity)], self.err
        return self.findings[0]


def trace(cuwhy, folder, command, options=(), **arguments):
    report = folder / "report.json"
    outcome = cuwhy("run", f"--json={report}", *options, "--", *command, **arguments)
    document = json.loads(report.read_text())
    if importlib.util.find_spec("jsonschema"):  # GPU nodes may lack it
        importlib.import_module("jsonschema").Draft202012Validator(json.loads(SCHEMA.read_text())).validate(
            document
        )
    return Traced(outcome.status, outcome.out, outcome.err, document)


def place(source: Path, comment):
    """ "file:line" of the one line that ends with this comment."""
    lines = source.read_text().splitlines()
    (number,) = [n for n, line in enumerate(lines, 1) if line.endswith((f"// {comment}", f"# {comment}"))]
    return f"{source.name}:{number}"


def first_gpu():
    """Its compute capability and the driver, as in "9.0, 580.65.06"."""
    query = ["nvidia-smi", "--query-gpu=compute_cap,driver_version", "--format=csv,noheader"]
    return subprocess.check_output(query, text=True).partition("\n")[0]


def wrong_architecture():
    """An nvcc flag for machine code, with no PTX, that the first GPU cannot run."""
    sm = 75 if first_gpu().startswith("8.") else 80
    return f"-gencode=arch=compute_{sm},code=sm_{sm}"


def evidence(finding):
    return "\n".join(each["text"] for each in finding["evidence"])
