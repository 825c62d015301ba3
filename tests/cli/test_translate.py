"""The translator, as far as it can be tested without a GPU. tests/gpu shows that its results are right."""

import random
import re

import disassembly
import pytest
import random_kernels
import translation
from translation import Build

OLD, NEW = "11.8", translation.newest()
# Each source meets an old and a new way of encoding, in turn.
CASES = [
    ("arithmetic.cu", Build(OLD, 75)),
    ("control.cu", Build(OLD, 70)),
    ("control.cu", Build(NEW, 86, "-c")),
    ("lockstep.ptx", Build(OLD, 75)),
    ("memory.cu", Build(OLD, 70)),
    ("memory.cu", Build(NEW, 89)),
    ("textures.cu", Build(NEW, 75)),
    ("texture_references.ptx", Build(OLD, 70)),
    ("warps.cu", Build(OLD, 70)),
    ("warps.cu", Build(NEW, 80)),
    ("tensors.cu", Build(OLD, 75)),
    ("tensors.cu", Build(NEW, 80)),
    ("copies.cu", Build(OLD, 86)),
    ("eights.cu", Build(NEW, 89)),
    ("crowded.cu", Build(OLD, 80)),
    ("control.cu", Build(OLD, 90)),
    *(
        (name, Build(NEW, 90))
        for name in (
            "copies.cu",
            "crowded.cu",
            "eights.cu",
            "hopper.cu",
            "memory.cu",
            "textures.cu",
            "warps.cu",
        )
    ),
]


def check(ptx, build, folder):
    """Gives the kernels that were refused."""
    cubin = build.make(ptx, folder)
    assert disassembly.disagreements(translation.listing(cubin), build.sm) == []
    translated = translation.translate(cubin)
    kernels = [*translation.kernels_in(translated.ptx), *translated.refused]
    assert sorted(kernels) == sorted(translation.kernels_in(ptx))
    translation.assemble(translated.ptx, folder / "new.cubin", NEW, 120 if build.sm > 80 else 90)
    if build.sm == 90:
        translation.assemble(translated.ptx, folder / "new.cubin", NEW, 100)
    return translated.refused


@pytest.mark.parametrize(("source", "build"), CASES, ids=str)
def test_a_source_is_decoded_as_by_nvdisasm_and_its_translation_compiles(tmp_path, source, build):
    assert check(translation.ptx_of(source, build.sm), build, tmp_path) == {}


@pytest.mark.parametrize("build", [Build(OLD, 70), Build(NEW, 86), Build(NEW, 90)], ids=str)
def test_so_is_every_operation_and_random_code(tmp_path, build):
    for ptx in random_kernels.sweep(build.sm, 1), random_kernels.programs(build.sm, 6):
        assert len(check(ptx, build, tmp_path)) <= len(translation.kernels_in(ptx)) / 10


def test_a_refusal_is_for_one_kernel_and_has_a_reason(tmp_path):
    refused = check(translation.ptx_of("refused.cu", 75), Build(NEW, 75), tmp_path)
    assert sorted(refused) == translation.REFUSED
    assert refused["surface"] == "it uses surfaces"
    assert refused["compiled_out"] == "it has no body in the build for sm_75"


@pytest.mark.parametrize(
    ("target", "code", "reason"),
    [
        ("sm_90a", "wgmma.fence.sync.aligned", "sm_90a's own matrix products"),
        (
            "sm_90a",
            "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%f0, %f1, %f2, %f3}, %l0, %l1, 1, 1, 1, 0, 0",
            "sm_90a's own matrix products",
        ),
        ("sm_90", "multimem.ld_reduce.add.f32 %f0, [%l0]", "multicast memory"),
        (
            "sm_75",
            "mma.sync.aligned.m8n8k4.row.col.f16.f16.f16.f16"
            " {%h0, %h1, %h2, %h3}, {%i0, %i1}, {%i2, %i3}, {%h0, %h1, %h2, %h3}",
            "the tensor cores of sm_70",
        ),
    ],
)
def test_what_belongs_to_one_gpu_is_refused_and_the_rest_is_not(tmp_path, target, code, reason):
    special, plain = random_kernels.Kernel("special", 0), random_kernels.Kernel("plain", 0)
    special.lines.append(code + ";")
    for kernel in special, plain:
        kernel.store("f", "%f0")
        kernel.store("i", "%h0")
    header = random_kernels.HEADER.replace("7.8", "8.1").replace("sm_70", target)
    cubin = translation.assemble(
        header + special.text() + plain.text(), tmp_path / "old.cubin", NEW, target[3:]
    )
    translated = translation.translate(cubin)
    assert translated.refused == {"special": f"it uses {reason}"}
    assert translation.assemble(translated.ptx, tmp_path / "new.cubin", NEW, 120).stat().st_size


def test_only_kernels_that_share_variables_stay_in_the_frame(tmp_path):
    cubin = Build(NEW, 80).make(translation.ptx_of("memory.cu", 80), tmp_path)
    sharing = {"variables", "constant_through_generic", "uniform_addresses"}
    frame, apart = translation.translate(cubin, "frame"), translation.translate(cubin, "apart")
    stubs = set(re.findall(r"\.entry (\w+)[^{]*{\s*trap;\s*}", frame.ptx))
    assert set(apart.refused) == sharing == set(translation.kernels_in(frame.ptx)) - stubs
    assert set(translation.kernels_in(apart.ptx)) == stubs
    assert "squares" in frame.ptx and "squares" not in apart.ptx


def test_in_a_frame_a_refused_kernel_is_a_stub(tmp_path):
    ptx = translation.ptx_of("refused.cu", 75)
    frame = translation.translate(Build(NEW, 75).make(ptx, tmp_path), "frame")
    assert sorted(frame.refused) == translation.REFUSED
    assert sorted(translation.kernels_in(frame.ptx)) == sorted(translation.kernels_in(ptx))
    translation.assemble(frame.ptx, tmp_path / "new.cubin", NEW, 90)


def test_a_kernel_apart_has_its_own_string_literals(tmp_path):
    cubin = Build(NEW, 80).make(translation.ptx_of("control.cu", 80), tmp_path)
    apart = translation.translate(cubin, "apart", "printf_and_assert")
    assert translation.kernels_in(apart.ptx) == ["printf_and_assert"] and not apart.refused
    translation.assemble(apart.ptx, tmp_path / "new.cubin", NEW, 90)


def test_a_wait_in_the_schedule_is_a_wait_for_copies(tmp_path):
    """Compilers write DEPBAR. Here one becomes a NOP that waits for the same scoreboard."""
    cubin = Build(NEW, 80).make(translation.ptx_of("copies.cu", 80), tmp_path)
    [wait] = [
        each
        for each in translation.listing(cubin)
        if (each.function, each.form) == ("copies_by_block", "DEPBAR.LE")
    ]
    for scoreboards, waits in (0, False), (1, True):
        changed, nop = tmp_path / "changed.cubin", disassembly.NOP | scoreboards << 116
        changed.write_bytes(
            cubin.read_bytes().replace(wait.word.to_bytes(16, "little"), nop.to_bytes(16, "little"))
        )
        ptx = translation.translate(changed, "ptx", "copies_by_block").ptx
        assert ("cp.async.wait_group 0" in ptx[ptx.index("commit_group") : ptx.index("bar.sync")]) == waits


@pytest.mark.parametrize("target", [90, 100])
def test_a_negation_survives_in_a_chain_of_maxima(tmp_path, target):
    """ptxas 13.0 drops it from the plain instructions."""
    kernel = random_kernels.Kernel("chain", 0)
    kernel.store("i", kernel.emit("i", "neg.s32 %t, %i0; max.s32 %t, %i1, %t; max.s32 $r, %t, %i2"))
    cubin = Build(NEW, 86).make(random_kernels.HEADER + kernel.text(), tmp_path)
    new = translation.assemble(translation.translate(cubin).ptx, tmp_path / "new.cubin", NEW, target)
    assert re.search(r"-R\d", translation.output("nvdisasm", "-c", new).stdout)


@pytest.mark.parametrize("sm", [70, 86])
def test_small_kernels_have_the_kept_translation(tmp_path, request, sm):
    cubin = Build(OLD, sm).make(translation.ptx_of("snapshots/source.ptx", sm), tmp_path)
    ptx, kept = translation.translate(cubin).ptx, translation.SOURCES / f"snapshots/from_sm_{sm}.ptx"
    if request.config.getoption("--rewrite"):
        kept.write_text(ptx)
    assert ptx == kept.read_text()


@pytest.mark.parametrize("sm", [75, 86, 90])
def test_no_bit_is_overlooked(tmp_path, sm):
    """Where a changed bit leaves the decoder's reading as it was, it also leaves nvdisasm's."""
    cubin = Build(OLD, sm).make(translation.ptx_of("memory.cu", sm), tmp_path)
    chance, content, original = random.Random(sm), cubin.read_bytes(), translation.listing(cubin)
    known, end = {each.word for each in original if each.form != "?"}, len(content) & -16
    words = [int.from_bytes(content[at : at + 16], "little") for at in range(0, end, 16)]
    unseen, unknown = [], 0
    for _ in range(20):
        changed = (word ^ (word in known) << chance.randrange(disassembly.SCHEDULING) for word in words)
        cubin.write_bytes(b"".join(word.to_bytes(16, "little") for word in changed) + content[end:])
        pairs = [
            pair for pair in zip(original, translation.listing(cubin), strict=True) if pair[0].word in known
        ]
        unseen += [(old.word, new.word) for old, new in pairs if old.text == new.text]
        unknown += sum(new.form == "?" for _, new in pairs)
    before, after = (disassembly.nvdisasm(side, sm) for side in zip(*unseen, strict=True))
    differing = [(old, new) for old, new in zip(before, after, strict=True) if new and old != new]
    assert unknown > 1000
    assert [
        (old, new) for old, new in differing if disassembly.parts(old, 0) != disassembly.parts(new, 0)
    ] == []
