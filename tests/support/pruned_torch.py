"""The installed PyTorch as it would be had it been built for the A100 alone. It fails on any later GPU."""

import importlib.util
import mmap
import os
import struct
import subprocess
import sys
from pathlib import Path

import containers

PROGRAMS = Path(__file__).resolve().parents[1] / "gpu/translate_programs"
LIBRARY = "libtorch_cuda.so"
AS_BUILT = "--as-built"
# PyTorch sizes cuBLAS's workspaces by the GPU, and cuBLAS picks its kernels by them. Kernels that PyTorch
# compiles as it runs are not kept, so that no run finds those of another.
PINNED = {
    "CUBLAS_WORKSPACE_CONFIG": ":4096:8",
    "CUBLASLT_WORKSPACE_SIZE": "1024",
    "USE_PYTORCH_KERNEL_CACHE": "0",
}


def installed():
    """Its folder, or None. Importing it would start CUDA's libraries in this process."""
    found = importlib.util.find_spec("torch")
    return found and Path(found.origin).parent


def link_all_but(name, source, folder):
    folder.mkdir(parents=True)
    for path in source.iterdir():
        if path.name != name:
            (folder / path.name).symlink_to(path)


def make(cuwhy, folder, gpu="A100"):
    """Returns the variables under which Python imports it. All but one file are links."""
    torch = installed()
    link_all_but("lib", torch, folder / "torch")
    link_all_but(LIBRARY, torch / "lib", folder / "torch/lib")
    # The libraries find NVIDIA's relative to the path by which they were loaded.
    (folder / "nvidia").symlink_to(torch.parent / "nvidia")
    command = [
        cuwhy,
        "patch",
        "--prune",
        "--gpu",
        gpu,
        torch / "lib" / LIBRARY,
        "-o",
        folder / "torch/lib",
    ]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (folder / "torch/lib" / LIBRARY).exists(), done.stdout + done.stderr
    return PINNED | {"PYTHONPATH": str(folder)}


def disguise_sm_90(folder):
    """Labels the code for sm_90 as sm_89, so that an H100 gets it translated, as a later GPU would."""
    with open(folder / "torch/lib" / LIBRARY, "r+b") as file, mmap.mmap(file.fileno(), 0) as data:
        for entries in containers.modules(data):
            if (containers.CUBIN, 90) in entries:
                struct.pack_into("<I", data, entries[containers.CUBIN, 90] + 28, 89)


def assert_fails(variables):
    command = [sys.executable, "-c", "import torch; torch.ones(9, device='cuda')"]
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    assert "no kernel image is available" in done.stderr, done.stderr
