"""Kernel times of an old GPU's machine code under `cuwhy run --fix`, beside a native build of the source.

Needs nvcc and a GPU newer than the old code. Builds are kept in build/bench. CUWHY names the program.
"""

import argparse
import statistics
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from timing import CUWHY, ROOT


def build(nvcc: str, folder: Path, virtual: str, code: str) -> Path:
    program = folder / code
    if not program.exists():
        source, flag = ROOT / "bench/translate_kernels.cu", f"-gencode=arch=compute_{virtual},code={code}"
        subprocess.run([nvcc, "-O2", flag, source, "-o", program], check=True)
    return program


def workloads(*command: str | Path) -> dict[str, tuple[float, str]]:
    """The time and the checksum of each."""
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"{command[-1]} failed:\n{done.stderr}")
    rows = (line.split("\t") for line in done.stdout.splitlines())
    return {name: (float(time), checksum) for name, time, checksum in rows}


def medians(runs: tuple[dict[str, tuple[float, str]], ...]) -> dict[str, tuple[float, str]]:
    return {name: statistics.median_low(run[name] for run in runs) for name in runs[0]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("old", nargs="*", default=["75", "86"], help="architectures to translate from")
    parser.add_argument("--native", default="90", help="this GPU's architecture")
    parser.add_argument("--runs", type=int, default=3, help="of each program, in turns")
    parser.add_argument("--nvcc", default="nvcc")
    parser.add_argument(
        "--builds", type=Path, default=ROOT / "build/bench", help="use one folder for each nvcc"
    )
    options = parser.parse_args()
    options.builds.mkdir(parents=True, exist_ok=True)
    # The build with old PTX shows what is lost before translation, such as CUB's tuning for the new GPU.
    targets = [(options.native, f"sm_{options.native}")]
    targets += [(sm, f"{kind}_{sm}") for sm in options.old for kind in ("sm", "compute")]
    with ThreadPoolExecutor() as pool:
        native, *others = pool.map(lambda target: build(options.nvcc, options.builds, *target), targets)
    rounds = [
        [workloads(native), *(workloads(CUWHY, "run", "--fix", "--", each) for each in others)]
        for _ in range(options.runs)
    ]
    base, *fixed = map(medians, zip(*rounds, strict=True))
    columns = {each.name: column for each, column in zip(others, fixed, strict=True)}
    ratios = [[column[name][0] / base[name][0] for name in base] for column in columns.values()]
    print(f"{'':20}{'native ms':>12}", *(f"{name:>12}" for name in columns))
    for name, row in zip(base, zip(*ratios, strict=True), strict=True):
        print(f"{name:20}{base[name][0]:12.3f}", *(f"{ratio:12.2f}" for ratio in row))
    print(f"{'geometric mean':32}", *(f"{statistics.geometric_mean(column):12.3f}" for column in ratios))
    for sm in options.old:
        wrong = [name for name in base if columns[f"sm_{sm}"][name][1] != columns[f"compute_{sm}"][name][1]]
        print(f"from sm_{sm}, results that differ from those of the PTX: {', '.join(wrong) or 'none'}")


if __name__ == "__main__":
    main()
