"""The translator on the machine code of published packages, without a GPU: `make test-packages`."""

import os
from concurrent.futures import ThreadPoolExecutor

import census
import packages
import pytest
import translation

# (wheel, library, architecture, its own kernels, the share that must be translated)
LIBRARIES = [
    (packages.DGL, "dgl/libdgl.so", 70, 5123, 1),
    (packages.OLDER_DGL, "dgl/libdgl.so", 70, 5123, 1),
    (packages.PADDLE, "paddle/fluid/core_avx.so", 75, 12518, 0.995),
]


@pytest.fixture(scope="module", params=LIBRARIES, ids=lambda row: row[0])
def library(request, tmp_path_factory):
    wheel, member, sm, _, _ = request.param
    return request.param, census.extract_cubins(wheel, member, sm, tmp_path_factory.mktemp("library"))


def test_the_decoder_agrees_with_nvdisasm(library):
    (wheel, _, sm, _, _), cubins = library
    census.assert_the_decoder_agrees(wheel, cubins, sm)


def test_kernels_are_translated(library):
    (wheel, _, _, kernels, share), cubins = library
    translated, reasons = census.translate_all(wheel, cubins)
    assert len(translated) + reasons.total() == kernels
    assert len(translated) >= share * kernels


def test_every_translation_compiles(library):
    def compiled_size(cubin):
        new = translation.assemble(
            translation.translate(cubin).ptx, cubin.with_suffix(".new"), translation.newest(), 90
        )
        new.with_suffix(".ptx").unlink()
        return new.stat().st_size

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        assert all(pool.map(compiled_size, library[1]))
