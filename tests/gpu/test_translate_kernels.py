"""Translated kernels give the same bits as their PTX, on a GPU of compute capability 9.0.

Each module is assembled for an old GPU, translated, and compiled for this one. So is its PTX, directly.
CUWHY_TEST_KERNELS is the number of random kernels. tests/support/translation.py finds the old toolkits.
"""

import contextlib
import itertools
import os
import re
import shutil
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import launcher
import pytest
import random_kernels
import rewritten
import translation
from traced import first_gpu
from translation import ARCHITECTURES, Build, ToolError

RANDOM_KERNELS, KERNELS_IN_A_MODULE = int(os.environ.get("CUWHY_TEST_KERNELS", 2000)), 50
GPU = 90
# Its old machine code is wrong already: ptxas hoists the negation of a predicate out of its loop.
MISCOMPILED = {"random_1519"}
SOURCES = sorted(path.name for path in translation.SOURCES.iterdir() if path.suffix in (".cu", ".ptx"))


@dataclass
class Outcome:
    same: int = 0
    as_by_another_compiler: int = 0  # of those, the ones that the newest compiles differently
    unbuilt: int = 0
    refused: list = field(default_factory=list)  # (kernel, build, reason)
    faults: list = field(default_factory=list)
    forms: set = field(default_factory=set)  # of the code that was right


def by_two_toolkits(sm):
    releases = translation.releases_for(sm)
    return [Build(release, sm) for release in dict.fromkeys(releases[:1] + releases[-1:])]


@dataclass
class Candidate:
    old: Path
    new: Path
    kernels: list  # those that were translated


def prepare(ptx, builds, folder, outcome):
    """The candidate of each build. An old ptxas may fail on a kernel, which is no fault of ours."""
    candidates = {}
    for build in builds:
        old, kernels = build.make_most(ptx, folder)
        outcome.unbuilt += len(translation.kernels_in(ptx)) - len(kernels)
        if not old:
            continue
        try:
            result = translation.translate(old)
            new = translation.assemble(
                result.ptx, old.with_name(f"new-{old.name}"), translation.newest(), GPU
            )
        except ToolError as error:
            outcome.faults.append(str(error))
            continue
        candidates[build] = Candidate(old, new, sorted(set(kernels) - set(result.refused) - MISCOMPILED))
        outcome.refused += [(kernel, build, reason) for kernel, reason in result.refused.items()]
    return candidates


def differences(ptx, runs, candidates, folder, outcome):
    """What went wrong in each run (a kernel and a build) that did."""

    def reference(name, release, *options):
        text = Build(release, GPU, virtual=int(re.search(r"\.target sm_(\d+)", ptx)[1])).lowered(ptx)
        return translation.assemble(text, folder / f"{name}.cubin", release, GPU, *options)

    usual, doubtful = reference("usual", translation.newest()), {}
    results = launcher.compare([(kernel, usual, candidates[build].new) for kernel, build in runs])
    wrong = {run: result for run, result in zip(runs, results, strict=True) if result}
    # Machine code for this very GPU is its own reference, with any bug of its compiler.
    own = [(kernel, build) for kernel, build in wrong if build.sm == GPU]
    for run, result in zip(
        own,
        launcher.compare([(kernel, candidates[build].old, candidates[build].new) for kernel, build in own]),
        strict=True,
    ):
        if not result and wrong.pop(run):
            outcome.as_by_another_compiler += 1
    for kernel, build in (run for run, result in wrong.items() if "word" in result):
        level = build.option if build.option.startswith("-O") else "-O3"
        for release in translation.releases_for(GPU):
            doubtful.setdefault((kernel, release, level), []).append(build)
    # Compilers may make different things of one PTX, by right or by a bug. Then that of any of them will do.
    for (kernel, release, level), builds in doubtful.items():
        with contextlib.suppress(ToolError):
            other = reference("other", release, level, f"--entry={kernel}")
            images = [usual, *(candidates[build].new for build in builds)]
            they_differ, *results = launcher.compare([(kernel, other, image) for image in images])
            for build, result in zip(builds, results, strict=True):
                if they_differ and not result and wrong.pop((kernel, build), None):
                    outcome.as_by_another_compiler += 1
    return wrong


def try_module(ptx, builds, folder):
    folder.mkdir()
    outcome = Outcome()
    candidates = prepare(ptx, builds, folder, outcome)
    kernels = translation.kernels_in(ptx)
    runs = itertools.product(kernels, candidates)
    runs = [(kernel, build) for kernel, build in runs if kernel in candidates[build].kernels]
    wrong = differences(ptx, runs, candidates, folder, outcome)
    for (kernel, build), result in wrong.items():
        code = random_kernels.statement(ptx, kernel, result["word"]) if "word" in result else ""
        lines = [f"{folder.name} {kernel} {build}: {result['fault']}", *result.get("examples", []), code]
        outcome.faults.append("\n  ".join(lines))
    outcome.same = len(runs) - len(wrong)
    for build, candidate in candidates.items():
        right = {kernel for kernel in candidate.kernels if (kernel, build) not in wrong}
        left = set(kernels) - right
        outcome.forms |= {
            each.form for each in translation.listing(candidate.old) if each.function not in left
        }
    if not outcome.faults:
        shutil.rmtree(folder)
    return outcome


@pytest.fixture(scope="module", autouse=True)
def needs_sm_90():
    if not first_gpu().startswith("9.0"):
        pytest.skip("the references are for sm_90, the newest that the old toolkits know")


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    """Tries all modules side by side, and gives their outcomes by group."""
    newest, plain = translation.newest(), {sm: by_two_toolkits(sm) for sm in ARCHITECTURES}
    jobs = []
    for sm, builds in plain.items():
        unusual = [Build(each.release, sm, "--maxrregcount=24") for each in builds[:1]]
        unusual += [Build(each.release, sm, "-O1") for each in builds[-1:]]
        unusual += [Build(each.release, sm, "-O0") for each in builds[:1]]
        unusual += [Build(newest, sm, "-c")] if sm in (75, 86, 90) else []
        unusual += [Build(newest, 90, virtual=80)] if sm == 80 else []
        unusual += [Build(newest, 86, virtual=70)] if sm == 75 else []
        for name in SOURCES:
            fit = [each for each in builds + unusual if name != "tensors.cu" or (each.virtual or sm) >= 75]
            jobs += [("sources", (translation.ptx_of, name, sm), fit)] if fit else []
        jobs += [
            ("instructions", (random_kernels.sweep, sm, seed), builds) for seed in (0, sm, sm + 1, sm + 2)
        ]
    ancient = [Build(plain[sm][0].release, sm, virtual=virtual) for sm, virtual in ((70, 35), (80, 52))]
    jobs += [("sources", (translation.ptx_of, name, 35), ancient) for name in ("control.cu", "lockstep.ptx")]
    for first in range(0, RANDOM_KERNELS, KERNELS_IN_A_MODULE):
        jobs += [("random", (random_kernels.programs, first, KERNELS_IN_A_MODULE), sum(plain.values(), []))]
    scratch, grouped = tmp_path_factory.mktemp("translate"), {}

    def run(job):
        group, (write, *arguments), builds = job
        return try_module(write(*arguments), builds, scratch / "-".join(map(str, [group, *arguments])))

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for (group, _, _), outcome in zip(jobs, pool.map(run, jobs), strict=True):
            grouped.setdefault(group, []).append(outcome)
            # This takes minutes, and a run that is cut short should leave what it found.
            print(f"{group}: {outcome.same} more are the same", *outcome.faults, sep="\n", flush=True)
    return grouped


def refusals(outcomes):
    return [each for outcome in outcomes for each in outcome.refused]


@pytest.mark.parametrize("group", ["sources", "instructions", "random"])
def test_translated_kernels_give_the_same_bits(outcomes, group, capsys):
    same, refused = sum(each.same for each in outcomes[group]), refusals(outcomes[group])
    faults = [fault for each in outcomes[group] for fault in each.faults]
    with capsys.disabled():
        print(f"\n{group}: {same} the same, {len(faults)} not, {len(refused)} refused")
        print(f"  {sum(each.as_by_another_compiler for each in outcomes[group])} only as by another compiler")
        print(f"  an old ptxas failed on {sum(each.unbuilt for each in outcomes[group])} kernels")
        for reason, count in Counter(reason for _, _, reason in refused).most_common():
            kernel, build, _ = next(each for each in refused if each[2] == reason)
            print(f"  {count} refused, such as {kernel} of {build}: {reason}")
    print(*faults, sep="\n")
    assert same and not len(faults)


def test_few_kernels_are_refused(outcomes):
    assert {kernel for kernel, _, _ in refusals(outcomes["sources"])} == set(translation.REFUSED)
    for group in ("instructions", "random"):
        assert len(refusals(outcomes[group])) < sum(each.same for each in outcomes[group]) / 20


@pytest.mark.parametrize("form", rewritten.FORMS)
def test_so_do_forms_that_no_compiler_here_writes(tmp_path, form):
    """The GPU itself says what they mean."""
    old = rewritten.make(form, tmp_path)
    new = translation.assemble(
        translation.translate(old).ptx, tmp_path / "new.cubin", translation.newest(), GPU
    )
    kernels = {each.function for each in translation.listing(old) if each.form == form}
    assert kernels
    assert launcher.compare([(kernel, old, new) for kernel in kernels]) == [None] * len(kernels)


def test_every_form_of_the_table_is_run(outcomes):
    ran = set(rewritten.FORMS).union(*(each.forms for group in outcomes.values() for each in group))
    missing = [form for form in translation.all_forms() if form not in ran]
    print("These forms were not run:", *missing, sep="\n  ")
    assert not missing
