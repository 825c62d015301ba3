"""PyTorch with code for the A100 alone gives the native bits under `run --fix`, on sm_90.

Run it with -s and without xdist: it uses all processors itself, and its tests share one cache.
"""

import json
import math
import os
import re
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pruned_torch
import pytest
from traced import needs_gpu

pytestmark = [needs_gpu, pytest.mark.skipif(not pruned_torch.installed(), reason="torch is not installed")]
OPERATIONS = pruned_torch.PROGRAMS / "torch_operations.py"
TRAINING = pruned_torch.PROGRAMS / "torch_training.py"
MODELS, STEPS, GRAPH_STEPS = ["resnet18", "transformer"], 50, 2
MOST_TRACED = 48


def runner(prefix, variables):
    """Runs a Python program, and returns the JSON that it prints last."""

    def run(*words):
        command = [*prefix, sys.executable, *words]
        done = subprocess.run(command, env=os.environ | variables, input="", capture_output=True, text=True)
        print(done.stderr[-6000:], end="")
        assert done.returncode == 0
        return json.loads(done.stdout.splitlines()[-1])

    return run


native = runner([], pruned_torch.PINNED)


@pytest.fixture(scope="module")
def fix(program, tmp_path_factory):
    """Gives a runner for the pruned PyTorch, with these options for `run --fix`."""
    folder = tmp_path_factory.mktemp("pruned")
    variables = pruned_torch.make(program, folder) | {"XDG_CACHE_HOME": str(folder / "cache")}
    pruned_torch.assert_fails(variables)
    return lambda *options: runner([program, "run", "--fix", *options, "--"], variables)


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    """The folder with the native outputs."""
    folder = tmp_path_factory.mktemp("native") / "outputs"
    results = native(OPERATIONS, folder)
    assert errors_in(results) == {}
    unsteady = [name for name, result in results.items() if not all(result["steady"])]
    print(f"\n{len(results)} cases; natively these vary from run to run: {', '.join(unsteady)}")
    return folder


def errors_in(results):
    return {name: result["error"] for name, result in results.items() if "error" in result}


def print_errors(errors):
    for text, count in Counter(errors.values()).most_common():
        print(f"{count} failed: {text}\n   ", *(name for name in errors if errors[name] == text))


def judge(results):
    """Prints every difference. Returns the cases that failed, and those that are wrong."""
    errors = errors_in(results)
    differences = {name: result["differences"] for name, result in results.items() if name not in errors}
    wrong = [name for name, found in differences.items() if any(each["wrong"] for each in found)]
    print(
        f"\n{sum(not found for found in differences.values())} of {len(results)} cases give the native bits"
    )
    for name, found in differences.items():
        for each in found:
            print("WRONG" if each["wrong"] else "allowed", f"{name}, output {each['output']}: {each['text']}")
    print_errors(errors)
    return errors, wrong


def print_kernels(names, translated, folder):
    """A difference may come from PyTorch's choice of other kernels, and not from their translation."""
    options = "--trace", "--only", f"({'|'.join(map(re.escape, names[:MOST_TRACED]))})$"
    with ThreadPoolExecutor() as pool:
        started = pool.submit(native, OPERATIONS, folder / "native", *options)
        ours, theirs = translated(OPERATIONS, folder / "translated", *options), started.result()
    for name in ours:
        own, other = (each[name].get("kernels", []) for each in (ours, theirs))
        print(f"kernels of {name}:")
        for kernel in dict.fromkeys(own + other):
            side = (
                "both" if kernel in own and kernel in other else "translated" if kernel in own else "native"
            )
            print(f"    {side}: {kernel.replace('at::native::', '')[:300]}")


@pytest.fixture
def from_sm_80(fix):
    return fix(pruned_torch.AS_BUILT)


@pytest.fixture
def from_sm_90(program, tmp_path):
    variables = pruned_torch.make(program, tmp_path, "H100") | {"XDG_CACHE_HOME": str(tmp_path / "cache")}
    pruned_torch.disguise_sm_90(tmp_path)
    pruned_torch.assert_fails(variables)
    return runner([program, "run", "--fix", "--"], variables)


@pytest.mark.parametrize("source", ["from_sm_80", "from_sm_90"])
def test_operations_give_the_native_bits(request, source, reference, tmp_path):
    translated = request.getfixturevalue(source)
    results = translated(OPERATIONS, tmp_path / "results", "--against", reference, "--only=(?!hopper_)")
    errors, wrong = judge(results)
    if wrong:
        print_kernels(wrong, translated, tmp_path)
    assert len(results) >= 300 and not errors and not wrong


@pytest.mark.parametrize("types", ["f32 bf16", "f16 f64 i64", "c64 u8 bool"])
def test_pytorchs_own_samples_give_the_native_bits(from_sm_80, tmp_path, types):
    pytest.importorskip("expecttest")
    options = "--samples", *types.split()
    print(f"\n{len(errors_in(native(OPERATIONS, tmp_path / 'native', *options)))} cases fail natively")
    results = from_sm_80(OPERATIONS, tmp_path / "results", "--against", tmp_path / "native", *options)
    assert not any(judge(results)) and len(results) >= 300


def test_what_is_picked_for_the_real_gpu_fails_loudly_or_is_right(fix, reference, tmp_path):
    """For sm_90, PyTorch picks vectors of eight halves, which only its code for sm_90 and sm_100 has.

    Each such failure ends a process, so few cases with halves are run.
    """
    options = "--against", reference, "--only=hopper_|add-|flash_64-|.*-(f32|i64|u8)$"
    results = fix()(OPERATIONS, tmp_path / "results", *options)
    errors = errors_in(results)
    print(f"\n{len(results) - len(errors)} of {len(results)} cases run without {pruned_torch.AS_BUILT}")
    print_errors(errors)
    differences = [(name, each) for name in results.keys() - errors for each in results[name]["differences"]]
    assert [(name, each["text"]) for name, each in differences if each["wrong"]] == []
    assert "CUDA error" in errors["add-f16"] and "add-f32" not in errors
    assert "hopper_grouped_mm-bf16" in errors


def test_a_copy_with_the_kernels_of_a_run_needs_no_cuwhy(program, reference, tmp_path):
    variables = pruned_torch.make(program, tmp_path) | {"XDG_CACHE_HOME": str(tmp_path / "cache")}
    library, used = tmp_path / "torch/lib" / pruned_torch.LIBRARY, tmp_path / "used"
    options = "--against", reference, "--only=.*(add|conv|norm|softmax|sort|sum).*-f32$"
    listing = runner([program, "run", "--fix", "--kernels-used", used, "--"], variables)
    listing(OPERATIONS, tmp_path / "listed", *options)
    command = [program, "patch", library, "-o", tmp_path / "copy.so", "--kernels", used]
    assert subprocess.run(command, env=os.environ | variables).returncode == 1  # it lacks the other kernels
    (tmp_path / "copy.so").replace(library)
    results = runner([], variables)(OPERATIONS, tmp_path / "results", *options)
    assert not any(judge(results)) and len(results) >= 10


def test_training_gives_the_native_losses(fix):
    """The last steps are replays of a CUDA graph."""
    options = f"--steps={STEPS}", f"--graph-steps={GRAPH_STEPS}"
    runners = native, fix(pruned_torch.AS_BUILT)
    with ThreadPoolExecutor(2 * len(MODELS)) as pool:
        runs = {model: [pool.submit(run, TRAINING, model, *options) for run in runners] for model in MODELS}
    theirs, ours = ({model: runs[model][side].result()["losses"] for model in MODELS} for side in (0, 1))
    for model, losses in theirs.items():
        same = sum(one == other for one, other in zip(ours[model], losses, strict=True))
        print(f"\n{model}: {same} of {len(losses)} losses are the native ones, {losses[0]} to {losses[-1]}")
        assert all(map(math.isfinite, losses)) and losses[-1] < losses[0]
    assert ours == theirs
