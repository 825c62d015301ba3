"""The programs of tests/gpu/test_fix.py.

Running this file fills CUWHY_TEST_PROGRAMS for a GPU machine that lacks the other toolkits (toolkits.py).
"""

import os
import shutil
from pathlib import Path

import probes
from toolkits import compile_once, compilers, programs

SOURCES = Path(__file__).resolve().parent.parent / "gpu" / "fix_programs"
FAILING = [row for row in probes.ROWS if row["environment"] == "-" and row["error"] in ("209", "222")]

# With this, the driver's linker comes first.
PATH_WITHOUT_PTXAS = ":".join(each for each in os.get_exec_path() if not shutil.which("ptxas", path=each))

STATE = "state.cu state_other.cu"
# name: (the toolkit's version or its start, nvcc's arguments)
BUILDS = {row["name"]: (row["toolkit"], f"../../data/which_arch.cu {row['nvcc_flags']}") for row in FAILING}
for major in ("12", "13"):
    for sm in (100, 120):
        BUILDS[f"cub-{major}-{sm}"] = (major, f"cub_check.cu -gencode arch=compute_{sm},code=compute_{sm}")
    BUILDS[f"state-{major}"] = (major, f"{STATE} -arch=sm_120")
    BUILDS[f"state-{major}-rdc"] = (major, f"{STATE} -arch=sm_120 -rdc=true")
    BUILDS[f"partial-{major}"] = (major, "partial.cu -arch=sm_100")
BUILDS |= {
    "cub-13-rdc": ("13", "cub_check.cu -arch=sm_100 -rdc=true"),
    "state-nested": ("13", f"{STATE} -arch=sm_100 -rdc=true -DNESTED_LAUNCH"),
    "state-debug": ("13", f"{STATE} -arch=sm_100 -G"),
    "state-options": ("13", f"{STATE} -arch=sm_100 -lineinfo -maxrregcount=32 -Xptxas -O1,-dlcm=cg"),
    "state-new-rdc": ("13.2", f"{STATE} -arch=sm_80 -rdc=true"),
    "novel": ("13.2", f"{STATE} -arch=sm_80 -DVOLATILE_LOCAL"),
    "new-ptx90a": ("13.2", "../../data/which_arch.cu -gencode arch=compute_90a,code=compute_90a"),
    "specific": (
        "13",
        "partial.cu -gencode arch=compute_100a,code=compute_100a -DTENSOR_MEMORY -DONLY_DEMANDING",
    ),
    "native": ("13", "../../data/which_arch.cu -gencode arch=compute_90,code=sm_90"),
}


def build(name, scratch):
    """The program's path, or None if it takes a toolkit that is not here."""
    toolkit, arguments = BUILDS[name]
    nvcc = next((nvcc for version, nvcc in compilers().items() if version.startswith(toolkit)), None)
    return compile_once(programs("fix", scratch) / name, nvcc, *arguments.split(), cwd=SOURCES)


if __name__ == "__main__":
    own = next(iter(compilers()))
    for name, (toolkit, _) in BUILDS.items():
        if not own.startswith(toolkit):
            print(build(name, os.environ["CUWHY_TEST_PROGRAMS"]) or f"{name}: no CUDA {toolkit}")
