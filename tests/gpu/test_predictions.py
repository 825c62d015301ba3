"""Builds programs, runs them on this machine's GPU, and compares each prediction with what happened.

Builds for a toolkit that is absent are skipped; tests/support/toolkits.py says how to supply them.
"""

import os
import re
import shutil
import subprocess
from pathlib import Path

import links
import probes
import pytest
import toolkits
from toolkits import compilers


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    folder = toolkits.programs("predictions", tmp_path_factory.mktemp("programs"))

    def run(name, toolkit, *arguments):
        program = toolkits.compile_once(folder / name, compilers().get(toolkit), "-w", *arguments)
        return program or pytest.skip(f"needs CUDA {toolkit}")

    return run


def happened(program, env):
    done = subprocess.run([program], env=os.environ | env, capture_output=True, text=True)
    return int(done.stdout.split()[0])


def predicted(cuwhy, program, env):
    results = cuwhy("check", program, "--json", env=env).json["results"]
    return next(each["error"] for each in results if each["gpu"].get("cuda_index") == 0)


@pytest.mark.parametrize("row", probes.ROWS, ids=probes.label)
def test_each_build_under_each_variable(cuwhy, build, row):
    program = build(row["name"], row["toolkit"], *row["nvcc_flags"].split(), probes.SOURCE)
    assert predicted(cuwhy, program, probes.variables(row)) == happened(program, probes.variables(row))


@pytest.mark.parametrize(
    "flags",
    [
        "-rdc=true -arch=sm_120",
        "-dlto -arch=sm_75",
        "-arch=sm_90 --compress-mode=size",
        "-arch=sm_75 --compress-mode=speed",
        "-arch=sm_75 -cudart=shared",
        "-arch=all-major -G",
    ],
)
def test_other_ways_to_build(cuwhy, build, flags):
    program = build(re.sub(r"\W+", "_", flags), next(iter(compilers())), *flags.split(), probes.SOURCE)
    folders = [str(Path(shutil.which("nvcc")).parent.parent / "lib64"), os.environ.get("LD_LIBRARY_PATH")]
    env = {"CUDA_CACHE_DISABLE": "1", "LD_LIBRARY_PATH": ":".join(filter(None, folders))}
    assert predicted(cuwhy, program, env) == happened(program, env)


@pytest.mark.parametrize("toolkit", ["11.8", "12.9", "13.0", "13.2"])
@pytest.mark.parametrize("row", links.ROWS, ids=lambda row: row["name"])
def test_each_device_link_under_each_variable(cuwhy, build, row, toolkit):
    program = links.build(row, lambda name, *arguments: build(f"{toolkit}-{name}", toolkit, *arguments))
    for column in links.SETTINGS:
        env = links.variables(column)
        assert predicted(cuwhy, program, env) == happened(program, env), column


@pytest.mark.parametrize(("switch", "flags"), [("FORCE", "code=sm_"), ("DISABLE", "code=compute_")])
@pytest.mark.parametrize(
    ("general", "specific"), [("1", None), ("2", None), ("1", "0"), ("1", ""), ("0", "1")]
)
def test_both_forms_of_the_jit_variables(cuwhy, build, switch, flags, general, specific):
    sm = cuwhy("gpus", "--json").json["gpus"][0]["cc"].replace(".", "")
    program = build(
        switch + sm, next(iter(compilers())), f"-gencode=arch=compute_{sm},{flags}{sm}", probes.SOURCE
    )
    env = {"CUDA_CACHE_DISABLE": "1", f"CUDA_{switch}_JIT": general}
    env |= {} if specific is None else {f"CUDA_{switch}_PTX_JIT": specific}
    assert predicted(cuwhy, program, env) == happened(program, env)


def test_a_stale_object_fails_as_predicted(cuwhy, build):
    toolkit = next(iter(compilers()))
    [gpu, *_] = cuwhy("gpus", "--json").json["gpus"]
    native = "sm_" + gpu["cc"].replace(".", "")
    wrong = (
        "-gencode=arch=compute_120,code=sm_120"
        if gpu["cc"].startswith("7")
        else "-gencode=arch=compute_75,code=sm_75"
    )
    stale = build("stale.o", toolkit, "-c", wrong, probes.SOURCE)
    program = build(f"mixed-{native}", toolkit, f"-arch={native}", links.OTHER, stale)
    [finding] = cuwhy("check", program, "--json").findings
    assert (finding["code"], finding["kernels"], happened(program, {})) == (
        "stale-build",
        ["which_arch(int*)"],
        209,
    )


@pytest.mark.parametrize(
    "value", ["0", "0,", " 0", "0,-1", "0abc", "", "99", "-1", "all", '"0"', "[0]", "0,0"]
)
def test_hidden_devices(cuwhy, build, value):
    program = build("default", "13.0", "-O2", probes.SOURCE)
    env = {"CUDA_VISIBLE_DEVICES": value}
    assert cuwhy("gpus", "--json", env=env).codes == (["hidden-devices"] if happened(program, env) else [])


def test_the_gpus_are_those_of_nvidia_smi(cuwhy):
    query = ["nvidia-smi", "--query-gpu=index,name,compute_cap,uuid,driver_version", "--format=csv,noheader"]
    seen = cuwhy("gpus", "--json").json
    ours = [
        f"{gpu['smi_index']}, {gpu['name']}, {gpu['cc']}, {gpu['uuid']}, {seen['driver']['version']}"
        for gpu in seen["gpus"]
        if not gpu.get("mig_instance")
    ]
    assert ours == subprocess.check_output(query, text=True).splitlines()


def test_a_working_torch_environment_raises_no_alarm(cuwhy):
    torch = pytest.importorskip("torch")
    assert torch.ones(2, device="cuda").sum().item() == 2
    outcome = cuwhy("--json")
    assert "torch" in {each.get("package") for each in outcome.json["results"]}
    assert (outcome.status, {each["severity"] for each in outcome.findings} - {"note"}) == (0, set())
