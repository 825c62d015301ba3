"""Training with a PyTorch that has code for the A100 alone, under `cuwhy run --fix`, beside the original.

Needs PyTorch for CUDA 13 and an sm_90 GPU. A first step is timed from the start of CUDA to the first loss.
CUWHY names the program.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from timing import CUWHY, ROOT

sys.path.append(str(ROOT / "tests/support"))
import pruned_torch  # type: ignore[import-not-found]  # noqa: E402

MODELS, STEPS, UNSTEADY = ["resnet18", "transformer"], 40, 10
Runs = list["subprocess.Popen[str]"]


def start(model: str, loading: str, pruned: dict[str, str] | None, count: int) -> Runs:
    """They import PyTorch side by side, and then wait for their turns."""
    prefix = [CUWHY, "run", "--fix", pruned_torch.AS_BUILT, "--"] if pruned else []
    command = [
        *prefix,
        sys.executable,
        pruned_torch.PROGRAMS / "torch_training.py",
        model,
        f"--steps={STEPS}",
    ]
    variables = os.environ | (pruned or pruned_torch.PINNED) | {"CUDA_MODULE_LOADING": loading}
    pipe = subprocess.PIPE
    return [
        subprocess.Popen(command, env=variables, stdin=pipe, stdout=pipe, stderr=pipe, text=True)
        for _ in range(count)
    ]


def wait_for_imports(runs: Runs) -> None:
    for run in runs:
        assert run.stdout
        run.stdout.readline()


def finish(runs: Runs) -> tuple[float, float]:
    """The medians of the first step's seconds, and of a steady step's."""
    times = []
    for run in runs:
        out, err = run.communicate("")
        if run.returncode:
            raise SystemExit(f"{run.args!r} failed:\n{err}")
        times.append(json.loads(out)["seconds"])
    steady = [seconds for each in times for seconds in each[UNSTEADY:]]
    return statistics.median(each[0] for each in times), statistics.median(steady)


def report(name: str, groups: list[Runs]) -> None:
    (first, step), (cold, _), (warm, new_step) = map(finish, groups)
    print(name)
    print(f"  first step: native {first:.2f} s, empty cache {cold:.2f} s, warm cache {warm:.2f} s")
    print(f"  steady step: native {step * 1e3:.2f} ms, and {new_step / step:.3f} times that", flush=True)


def main() -> None:
    rows = {model: (model, "LAZY") for model in MODELS} | {"eager": (MODELS[-1], "EAGER")}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=rows, action="append")
    parser.add_argument("--runs", type=int, default=1, help="native ones, and as many with a warm cache")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        pruned = pruned_torch.make(CUWHY, Path(folder))
        # These only bring NVIDIA's libraries into memory, while the others import.
        warming, groups = [run for model in MODELS for run in start(model, "LAZY", None, 1)], {}
        for name in options.only or rows:
            fixed = pruned | {"XDG_CACHE_HOME": f"{folder}/{name}"}
            kinds = (None, options.runs), (fixed, 1), (fixed, options.runs)
            groups[name] = [start(*rows[name], *kind) for kind in kinds]
        wait_for_imports(warming)
        finish(warming)
        wait_for_imports([run for row in groups.values() for runs in row for run in runs])
        for name, row in groups.items():
            report("{}, {} loading".format(*rows[name]).lower(), row)


if __name__ == "__main__":
    main()
