"""Builds the programs of the GPU tests.

CUWHY_TEST_TOOLKITS lists the folders of further toolkits, separated by colons. Programs are kept in
CUWHY_TEST_PROGRAMS if that is set, so they can be built where the toolkits are and run where the GPU is.
"""

import contextlib
import functools
import os
import re
import shutil
import subprocess
from pathlib import Path

FOLDERS = [Path(each) for each in os.environ.get("CUWHY_TEST_TOOLKITS", "").split(":") if each]


@functools.cache
def compilers():
    """Each nvcc by its release, the one on PATH first."""
    found = {}
    for nvcc in filter(None, map(shutil.which, ["nvcc", *(folder / "bin/nvcc" for folder in FOLDERS)])):
        about = subprocess.check_output([nvcc, "--version"], text=True)
        found.setdefault(re.search(r"release (\d+\.\d+)", about)[1], nvcc)
    return found


def programs(name, scratch):
    """The folder for one group of programs."""
    folder = Path(os.environ.get("CUWHY_TEST_PROGRAMS") or scratch).resolve() / name
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def create(path, write):
    """Has `write` make the file unless it exists. Tests that run side by side see it whole or not at all, and
    never replace one that another is running."""
    if not path.exists():
        draft = path.with_name(f"{os.getpid()}-{path.name}")
        write(draft)
        with contextlib.suppress(FileExistsError):
            os.link(draft, path)
        draft.unlink()
    return path


def compile_once(path, nvcc, *arguments, cwd=None):
    """The path, or None if the file is not there yet and `nvcc` is None."""
    if not nvcc and not path.exists():
        return None
    return create(path, lambda draft: subprocess.run([nvcc, *arguments, "-o", draft], cwd=cwd, check=True))
