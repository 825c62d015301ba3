"""What the tests of `cuwhy run --fix` with the stand-in driver share."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from fix_builds import PATH_WITHOUT_PTXAS

TESTS = Path(__file__).resolve().parent.parent
LOADER = [sys.executable, TESTS / "support" / "fix_loader.py"]
HEADER = ".version {}\n.target {}\n.address_size 64\n"
STORE = "{\n.reg .b64 at;\nld.param.u64 at, [out];\nst.global.u32 [at], 1;\nret; }\n"
MODEST = ".visible .entry modest(.param .u64 out) " + STORE
HELPER = ".func helper() {\n.reg .b64 x;\nadd.f32x2 x, x, x;\nret; }\n"
DEMANDING = HELPER + ".visible .entry demanding(.param .u64 out) {\ncall helper;\nret; }\n"


def build_driver(folder, name="fix_driver.c"):
    source = TESTS / "standin" / name
    compile_ = ["cc", "-shared", "-fPIC", "-D_GNU_SOURCE", "-Wl,-soname,libcuda.so.1,-Bsymbolic", source]
    subprocess.run([*compile_, "-o", folder / "libcuda.so.1"], check=True)


def tool(name, *arguments, cwd):
    subprocess.run([Path(shutil.which("nvcc")).with_name(name), *arguments], cwd=cwd, check=True)


class Bench:
    def __init__(self, cuwhy, made, folder):
        self.cuwhy, self.folder = cuwhy, folder
        self.cache = folder / "cache" / "cuwhy" / "fix"
        self.environment = {
            "LD_LIBRARY_PATH": str(made),
            "PATH": PATH_WITHOUT_PTXAS,
            "CUDA_HOME": str(Path(shutil.which("nvcc")).resolve().parent.parent),
            "XDG_CACHE_HOME": str(folder / "cache"),
            "STANDIN_GPUS": "90",
            "STANDIN_FOLDER": str(folder),
            "STANDIN_TOOLS": str(Path(shutil.which("nvcc")).parent),
        }

    def ptx(self, body=MODEST, target="sm_100", version="9.0", name="image.ptx"):
        (self.folder / name).write_text(HEADER.format(version, target) + body)
        return name

    def container(self, name, *images):
        """Each image is (kind, sm, file)."""
        specifications = [f"--image3=kind={kind},sm={sm},file={file}" for kind, sm, file in images]
        tool("fatbinary", "-64", f"--create={name}", *specifications, cwd=self.folder)
        return name

    def cubin(self, sm):
        ptx = self.ptx(target=f"sm_{sm}", name="cubin.ptx")
        tool("ptxas", f"-arch=sm_{sm}", ptx, "-o", f"{sm}.cubin", cwd=self.folder)
        return ("elf", sm, f"{sm}.cubin")

    def run(self, *command, fix=True, options=(), **variables):
        options = ["--fix"] * fix + [*options, "--json=report.json", "--"]
        outcome = self.cuwhy("run", *options, *command, env=self.environment | variables, cwd=self.folder)
        print(outcome.err)
        outcome.all = json.loads((self.folder / "report.json").read_text())["findings"]
        outcome.report = [(finding["severity"], finding["code"]) for finding in outcome.all]
        outcome.out = outcome.out.strip()
        return outcome

    def load(self, *steps, **options):
        return self.run(*LOADER, *steps, **options)

    @property
    def links(self):
        log = self.folder / "links"
        return len(log.read_text().split()) if log.exists() else 0

    @property
    def entries(self):
        return [path for path in self.cache.iterdir() if path.name != "lock"]


def spy_on_ptxas(folder, script=""):
    """A PATH whose ptxas adds a line to FOLDER/compilations for each, and runs the script before it."""
    spy, real = folder / "bin/ptxas", Path(shutil.which("nvcc")).with_name("ptxas")
    spy.parent.mkdir()
    spy.write_text(f"""#!/bin/sh
if [ "$1" != --version ]; then
    echo >>{folder}/compilations
    {script}
fi
exec {real} "$@"
""")
    spy.chmod(0o755)
    return f"{spy.parent}:{os.environ['PATH']}"
