"""Makes old machine code from the sources in tests/data/translate, and translates it back into PTX.

The newest nvcc writes the PTX, and each toolkit's ptxas assembles it, so an old toolkit needs nothing but its
ptxas. scripts/setup.sh puts some in build/toolkits, and CUWHY_TEST_TOOLKITS names others.
"""

import contextlib
import functools
import os
import re
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import toolkits

ROOT = Path(__file__).resolve().parents[2]
SOURCES = ROOT / "tests/data/translate"
TOOL = Path(os.environ.get("CUWHY", ROOT / "build/cuwhy")).resolve().parent / "tests/translate"
ARCHITECTURES = [70, 75, 80, 86, 89, 90]
REFUSED = ["compiled_out", "grid_barrier", "surface"]  # of refused.cu


class ToolError(Exception):
    pass


def output(*command):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    if done.returncode:
        raise ToolError(f"{' '.join(map(str, command))} ended with {done.returncode}: {done.stderr[:2000]}")
    return done


@functools.cache
def assemblers():
    """Each ptxas by its release, the oldest first."""
    folders = [*toolkits.FOLDERS, *ROOT.glob("build/toolkits/*")]
    paths = filter(None, map(shutil.which, ["ptxas", *(folder / "bin/ptxas" for folder in folders)]))
    found = {re.search(r"release (\d+\.\d+)", output(path, "--version").stdout)[1]: path for path in paths}
    return dict(sorted(found.items(), key=lambda item: float(item[0])))


def newest():
    return list(assemblers())[-1]


@functools.cache
def releases_for(sm):
    return [
        release for release, path in assemblers().items() if f"'sm_{sm}'" in output(path, "--help").stdout
    ]


@functools.cache
def compiled(source, virtual):
    if source.suffix == ".ptx":
        return source.read_text()
    with tempfile.TemporaryDirectory() as folder:
        output("nvcc", "-ptx", f"-arch=compute_{virtual}", f"-I{SOURCES}", source, "-o", f"{folder}/out.ptx")
        return Path(folder, "out.ptx").read_text()


def ptx_of(name, sm):
    """The PTX of a source, for the nearest of the virtual architectures that the sources tell apart."""
    return compiled(SOURCES / name, max(each for each in (75, 80, 89, 90) if each <= max(sm, 75)))


def assemble(ptx, cubin, release, sm, *options):
    cubin.with_suffix(".ptx").write_text(ptx)
    output(assemblers()[release], f"-arch=sm_{sm}", *options, cubin.with_suffix(".ptx"), "-o", cubin)
    return cubin


@dataclass(frozen=True)
class Build:
    """One way to make old machine code. The option -c stands for a device link."""

    release: str
    sm: int
    option: str = ""
    virtual: int = 0  # the target of the PTX, if that is not `sm`

    def __str__(self):
        return f"{self.release}-sm_{self.sm}{self.option}" + f"-from-{self.virtual}" * bool(self.virtual)

    def lowered(self, ptx):
        """PTX for an architecture below 70 keeps that, unless `virtual` names another."""
        if ".target sm_6" in ptx and not 0 < self.virtual < 70:
            return ptx
        major, minor = map(int, self.release.split("."))
        version = "{}.{}".format(*min((major - 4, minor), (8, 8)))
        ptx = re.sub(r"^\.version .*", f".version {version}", ptx, count=1, flags=re.M)
        return re.sub(r"^\.target .*", f".target sm_{self.virtual or self.sm}", ptx, count=1, flags=re.M)

    def make(self, ptx, folder):
        cubin = assemble(
            self.lowered(ptx), folder / f"{self}.cubin", self.release, self.sm, *self.option.split()
        )
        if self.option != "-c":
            return cubin
        output("nvlink", f"-arch=sm_{self.sm}", cubin, "-o", folder / f"{self}-linked.cubin")
        return folder / f"{self}-linked.cubin"

    def make_most(self, ptx, folder):
        """Leaves out the kernels that this ptxas rejects or crashes on. Also gives those that it took."""
        kernels, taken = kernels_in(ptx), []
        with contextlib.suppress(ToolError):
            return self.make(ptx, folder), kernels
        for kernel in kernels:
            with contextlib.suppress(ToolError):
                self.make(with_only([kernel], ptx), folder)
                taken.append(kernel)
        return taken and self.make(with_only(taken, ptx), folder), taken


@dataclass
class Translation:
    ptx: str
    refused: dict[str, str]  # the reason for each kernel that was left out


def kernels_in(ptx):
    return re.findall(r"\.entry (\w+)", ptx)


def with_only(kernels, ptx):
    kept = ""
    while found := re.search(r"(?:\.visible )?\.entry (\w+)", ptx):
        depth = 0
        for brace in re.compile("[{}]").finditer(ptx, found.end()):
            if not (depth := depth + (1 if brace[0] == "{" else -1)):
                break
        kept, ptx = kept + ptx[: brace.end() if found[1] in kernels else found.start()], ptx[brace.end() :]
    return kept + ptx


def translate(cubin, arrangement="ptx", *kernels):
    done = output(TOOL, arrangement, cubin, *kernels)
    return Translation(done.stdout, dict(re.findall(r"^refused\t(.*)\t(.*)$", done.stderr, re.M)))


@dataclass
class Instruction:
    function: str
    offset: int
    word: int
    form: str  # "?", like `text`, if the decoder does not know it
    text: str


def listing(cubin):
    rows = (line.split("\t") for line in output(TOOL, "list", cubin).stdout.splitlines())
    return [Instruction(name, int(offset, 16), int(word, 16), *rest) for name, offset, word, *rest in rows]


def all_forms():
    return output(TOOL, "forms").stdout.splitlines()
