"""Published wheels whose own GPU code has no PTX.

`scripts/setup.sh packages` downloads them into build/packages, with their runtimes in its `lib`.
CUWHY_TEST_PACKAGES names another such folder.
"""

import os
import zipfile
from pathlib import Path

import pytest

FOLDER = Path(os.environ.get("CUWHY_TEST_PACKAGES", Path(__file__).resolve().parents[2] / "build/packages"))
DGL, PADDLE = "dgl_cu102-0.5.2", "paddlepaddle_gpu-1.8.5.post107"
OLDER_DGL = "dgl_cu92-0.5.2"
TORCH = "torch-2.11.0"
# (wheel, library, the runtime that it needs)
SMALL = [
    ("bitsandbytes_cuda111-0.26.0.post2", "bitsandbytes/libbitsandbytes.so", "11.0"),
    ("bitsandbytes-0.35.4", "bitsandbytes/libbitsandbytes_cuda118.so", "11.0"),
    ("warpctc_pytorch10_cuda100-0.1.3", "warpctc_pytorch/lib/libwarpctc.so", "10.0"),
    ("warpctc_pytorch10_cuda92-0.1.3", "warpctc_pytorch/lib/libwarpctc.so", "9.2"),
    (PADDLE, "paddle/libs/libwarpctc.so", "10.0"),
]


def find(pattern):
    return next(FOLDER.glob(pattern), None) or pytest.skip(f"needs {FOLDER / pattern}")


def wheel(name):
    return find(f"{name}-*.whl")


def runtime(version):
    return find(f"lib/libcudart.so.{version}")


def extract(name, member, folder):
    with zipfile.ZipFile(wheel(name)) as archive:
        return Path(archive.extract(member, folder))
