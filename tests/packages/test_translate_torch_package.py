"""The translator on the machine code of PyTorch, without a GPU: `make test-packages`."""

import os
import random
import shutil
from concurrent.futures import ThreadPoolExecutor

import census
import packages
import pytest
import translation

KERNELS, SHARE, SAMPLE = 21495, 0.99, 300
TARGETS = {80: [90], 90: [90, 100, 120]}


@pytest.fixture(scope="module", params=TARGETS, ids="sm_{}".format)
def sm(request):
    return request.param


@pytest.fixture(scope="module")
def cubins(sm, tmp_path_factory):
    folder = tmp_path_factory.mktemp("torch")
    yield census.extract_cubins(packages.TORCH, "torch/lib/libtorch_cuda.so", sm, folder)
    shutil.rmtree(folder)


@pytest.fixture(scope="module")
def translations(sm, cubins):
    return census.translate_all(f"{packages.TORCH}, sm_{sm}", cubins)


def test_the_decoder_agrees_with_nvdisasm(sm, cubins):
    census.assert_the_decoder_agrees(f"{packages.TORCH}, sm_{sm}", cubins, sm, most=10)


def test_kernels_are_translated(translations):
    """A kernel that has no body in this build is refused on purpose, and has nothing to translate."""
    translated, reasons = translations
    hollow = sum(count for reason, count in reasons.items() if "no body" in reason)
    print(f"  {hollow} have no body; {len(translated) / (KERNELS - hollow):.2%} of the others are translated")
    assert len(translated) + reasons.total() == KERNELS
    assert len(translated) >= SHARE * (KERNELS - hollow)


def test_a_sample_of_kernels_compiles(sm, translations, tmp_path):
    """Each is compiled as on its first use: apart, unless it needs its module's variables."""

    def failures(number, cubin, name):
        ptx = translation.output(translation.TOOL, "apart", cubin, name).stdout
        if translation.kernels_in(ptx) != [name]:
            ptx = translation.output(translation.TOOL, "ptx", cubin, name).stdout
        assert translation.kernels_in(ptx) == [name]
        found = []
        for target in TARGETS[sm]:
            try:
                translation.assemble(ptx, tmp_path / f"{number}.cubin", translation.newest(), target)
            except translation.ToolError as error:
                found.append(f"{name}: {error}")
        return found

    sample = random.Random(sm).sample(translations[0], SAMPLE)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        found = sum(pool.map(failures, range(SAMPLE), *zip(*sample, strict=True)), [])
    print(f"\n{SAMPLE} kernels of sm_{sm} are compiled for {TARGETS[sm]}, with {len(found)} failures")
    assert found == []
