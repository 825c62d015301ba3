"""Runs the cases of torch_cases.py on all processors, and prints what came of each as JSON.

Without --against, each case runs three times, and its outputs are kept in FOLDER. With it, they are compared
with those that an earlier run kept, and cases that failed there are left out.
"""

import argparse
import hashlib
import json
import multiprocessing.connection
import os
import re
import signal
import warnings
from pathlib import Path

import torch
import torch._dynamo  # Optimisers import this, which takes seconds in each worker.
import torch_samples
from torch_cases import CASES, Inputs

LONGEST_CASE = 300  # seconds, which only a hang takes
INTEGERS = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64}
# For sums in another order, relative to the largest element.
TOLERANCES = {torch.bfloat16: 2**-4, torch.float16: 2**-7, torch.float32: 1e-4, torch.float64: 1e-12}
SPREADS = 3  # or so many times the largest difference between native runs


def outputs_of(name, device, deterministic):
    """The results, then the gradients, as flat real tensors on the CPU."""
    torch.use_deterministic_algorithms(deterministic)
    torch.manual_seed(1)
    x = Inputs(name, CASES[name].dtype, device)
    results = CASES[name].compute(x)
    results = [results] if torch.is_tensor(results) else list(results)
    if roots := [each for each in results if each.requires_grad]:
        slopes = [x.data(each.numel(), dtype=each.dtype).view(each.shape) for each in roots]
        results += torch.autograd.grad(roots, x.leaves, slopes)
    flat = [
        each.detach().cpu().resolve_conj().flatten().clone(memory_format=torch.contiguous_format)
        for each in results
    ]
    return [each.view(each.dtype.to_real()) if each.is_complex() else each for each in flat]


def compute(name, device):
    """Also says whether PyTorch promises the same bits each time."""
    try:
        return outputs_of(name, device, CASES[name].deterministic), CASES[name].deterministic
    except RuntimeError as error:
        if "does not have a deterministic implementation" not in str(error):
            raise
    return outputs_of(name, device, False), False


def bits(tensor):
    return tensor.view(INTEGERS[tensor.element_size()])


def hashes(tensors):
    return [hashlib.sha256(bits(each).numpy()).hexdigest() for each in tensors]


def ulps_between(ours, theirs):
    """Floats of one sign are in the order of their bits."""
    one, other = (bits(each).long() for each in (ours, theirs))
    magnitude = 2 ** (8 * ours.element_size() - 1) - 1
    one, other = (torch.where(each < 0, -(each & magnitude), each) for each in (one, other))
    same_sign = (one < 0) == (other < 0)
    return torch.where(same_sign, (one - other).abs().double(), one.abs().double() + other.abs()).max().item()


def compare(ours, theirs, spread):
    """How two outputs with different hashes relate, as "nan", "close" or "far", and the evidence."""
    if (ours.shape, ours.dtype) != (theirs.shape, theirs.dtype):
        return "far", f"{len(ours)} of {ours.dtype}, and natively {len(theirs)} of {theirs.dtype}"
    one, other = ours.double(), theirs.double()
    places = ((bits(ours) != bits(theirs)) & ~(one.isnan() & other.isnan())).nonzero().view(-1)
    if not len(places):
        return "nan", "only the payloads or signs of NaNs differ"
    text = f"{len(places)} of {len(ours)} {ours.dtype} differ"
    error, largest = (one - other)[places].abs().max(), other.nan_to_num(0, 0, 0).abs().max()
    if ours.dtype in TOLERANCES:
        text += f", by up to {ulps_between(ours[places], theirs[places]):.0f} ulps"
    text += f" ({error:.3g}, beside values up to {largest:.3g}), the last at {places[-1]}"
    text += "".join(
        f"; [{at}] is {ours[at].item()!r}, not {theirs[at].item()!r}" for at in places[:3].tolist()
    )
    is_close = error <= TOLERANCES.get(ours.dtype, -1) * largest or error < SPREADS * spread
    return "close" if is_close else "far", text


def keep(name, options):
    (outputs, promised), *others = (compute(name, options.device) for _ in range(3))
    first, *later = map(hashes, [outputs, *(each for each, _ in others)])
    steady = [all(run[number] == own for run in later) for number, own in enumerate(first)]
    spreads = [
        0
        if same
        else max((own.double() - run[number]).nan_to_num(0, 0, 0).abs().max().item() for run, _ in others)
        for number, (own, same) in enumerate(zip(outputs, steady, strict=True))
    ]
    torch.save(outputs, options.folder / f"{name}.pt")
    return {"hashes": first, "steady": steady, "spreads": spreads, "promised": promised}


def check(name, options):
    """An output is wrong if it is not close, or if it differs although the native one never does."""
    native = json.loads((options.against / f"{name}.json").read_text())
    outputs, _ = compute(name, options.device)
    differences = []
    for number, (own, expected) in enumerate(zip(hashes(outputs), native["hashes"], strict=True)):
        if own != expected:
            theirs, spread = torch.load(options.against / f"{name}.pt")[number], native["spreads"][number]
            relation, text = compare(outputs[number], theirs, spread)
            text = f"native runs differ by up to {spread:.3g}; {text}"
            # Atomics can come in the same order three times by chance. Only gradients are summed by them.
            steady = native["steady"][number] and (native["promised"] or number == 0)
            wrong = relation == "far" or (relation == "close" and steady)
            differences.append({"output": number, "relation": relation, "wrong": wrong, "text": text})
    return {"differences": differences}


def trace(name, options):
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        compute(name, options.device)
    names = (event.name for event in profile.events() if event.device_type.name == "CUDA")
    return {"kernels": [each for each in dict.fromkeys(names) if not each.startswith(("Memcpy", "Memset"))]}


def work(names, options):
    """Takes each case that no other worker has. Until it is done, its file says that it crashed."""
    action = trace if options.trace else check if options.against else keep
    if options.samples:
        torch_samples.load(options.samples, options.device)
    for name in names:
        path = options.folder / f"{name}.json"
        try:
            with path.open("x") as file:
                json.dump({"error": f"its process was killed, or took over {LONGEST_CASE} s"}, file)
        except FileExistsError:
            continue
        signal.alarm(LONGEST_CASE)
        try:
            result = action(name, options)
        except Exception as error:
            result = {"error": f"{type(error).__name__}: {error}".splitlines()[0][:400]}
        path.write_text(json.dumps(result))
        if "error" in result and options.device == "cuda":
            try:
                torch.ones(1).cuda().cpu()
            except RuntimeError:
                raise SystemExit(1) from None  # The error sticks to this process.


def run_all(names, options):
    """Forks before CUDA starts, so a worker that replaces a dead one need not import PyTorch again."""
    workers = []
    while True:
        workers = [each for each in workers if each.is_alive()]
        waiting = sum(not (options.folder / f"{name}.json").exists() for name in names)
        for _ in range(min(waiting, options.workers - len(workers))):
            workers.append(multiprocessing.get_context("fork").Process(target=work, args=(names, options)))
            workers[-1].start()
        if not workers:
            return
        multiprocessing.connection.wait([each.sentinel for each in workers])


def names_of_cases(options):
    if options.against:
        kept = {path.stem for path in options.against.glob("*.pt")}
        return [name for name in json.loads((options.against / "order").read_text()) if name in kept]
    names = list(CASES)
    if options.samples:
        with multiprocessing.get_context("fork").Pool(1) as other:
            names = other.apply(torch_samples.load, (options.samples, options.device))
    (options.folder / "order").write_text(json.dumps(names))
    return names


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--against", type=Path, metavar="FOLDER")
    parser.add_argument("--trace", action="store_true", help="only list the kernels that each case launches")
    parser.add_argument("--only", default="", metavar="REGEX")
    parser.add_argument("--samples", nargs="+", metavar="TYPE", help="the cases of torch_samples.py instead")
    parser.add_argument("--workers", type=int, default=min(16, len(os.sched_getaffinity(0))))
    parser.add_argument("--device", default="cuda")
    options = parser.parse_args()
    options.folder.mkdir()
    torch.set_num_threads(1)
    warnings.simplefilter("ignore")
    torch.backends.cudnn.enabled = False
    names = [name for name in names_of_cases(options) if re.match(options.only, name)]
    run_all(names, options)
    print(json.dumps({name: json.loads((options.folder / f"{name}.json").read_text()) for name in names}))


if __name__ == "__main__":
    main()
