"""Tells why CUDA code does not run on a GPU.

Each function starts the cuwhy program, so the GPU driver is never loaded into your process.
"""

from __future__ import annotations

import os
from collections.abc import Iterable

from ._program import Error, ask
from ._report import Evidence, Finding, Fix, Gpu, Incompatible, Machine, Patched, Report, Result, Unread

__all__ = [
    "Error",
    "Evidence",
    "Finding",
    "Fix",
    "Gpu",
    "Incompatible",
    "Machine",
    "Patched",
    "Report",
    "Result",
    "Unread",
    "check",
    "explain",
    "gpus",
    "patch",
]


def check(
    *paths: str | os.PathLike[str],
    gpu: str | Iterable[str] | None = None,
    driver: str | None = None,
    machine: str | os.PathLike[str] | None = None,
    strict: bool = False,
    require_native: bool = False,
    timeout: float | None = None,
) -> Report:
    """Tells whether files, folders, environments or packages run, as `cuwhy check` does.

    Without paths, it checks the environment of this interpreter. Without `gpu` or `machine`, the question is
    about this machine, whose driver gets `timeout` seconds to answer.
    """
    options = _options(gpu=gpu, driver=driver, machine=machine, timeout=timeout)
    options += ["--strict"] if strict else []
    options += ["--require=native"] if require_native else []
    return Report._of(*ask("check", options, [os.fspath(path) for path in paths]))


def explain(
    text: str,
    *,
    gpu: str | Iterable[str] | None = None,
    driver: str | None = None,
    machine: str | os.PathLike[str] | None = None,
) -> Report:
    """Diagnoses an error message, a log or a bug report, as `cuwhy explain` does."""
    options = _options(gpu=gpu, driver=driver, machine=machine)
    return Report._of(*ask("explain", options, ["-"], text.encode(errors="replace")))


def gpus(*, timeout: float | None = None) -> Machine:
    """Lists the GPUs and the driver of this machine, as `cuwhy gpus` does."""
    return Machine._of(*ask("gpus", _options(timeout=timeout), []))


def patch(
    *paths: str | os.PathLike[str],
    output: str | os.PathLike[str] | None = None,
    gpu: str | Iterable[str] | None = None,
    driver: str | None = None,
    machine: str | os.PathLike[str] | None = None,
    kernels: str | os.PathLike[str] | None = None,
    prune: bool = False,
    dry_run: bool = False,
    force: bool = False,
    strict: bool = False,
) -> Patched:
    """Writes repaired copies of files, wheels or folders, as `cuwhy patch` does.

    `kernels` is a file that names the only kernels to translate.
    If there is nothing to repair, or nothing can be, the result has the status 2 and no paths.
    """
    options = _options(output=output, gpu=gpu, driver=driver, machine=machine, kernels=kernels)
    switches = {"--prune": prune, "--dry-run": dry_run, "--force": force, "--strict": strict}
    options += [name for name, on in switches.items() if on]
    return Patched._of(*ask("patch", options, [os.fspath(path) for path in paths]))


def _options(**given: str | float | os.PathLike[str] | Iterable[str] | None) -> list[str]:
    options = []
    for name, value in given.items():
        if isinstance(value, os.PathLike):
            options.append(f"--{name}={os.fspath(value)}")
        elif isinstance(value, Iterable) and not isinstance(value, str):
            options.append(f"--{name}={','.join(map(str, value))}")
        elif value is not None:
            options.append(f"--{name}={value}")
    return options
