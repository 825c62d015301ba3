"""Machine code for sm_90 in the forms that no ptxas at hand writes, made from their neighbours' bits."""

import random_kernels
import translation

# The code that has each form's neighbour.
FORMS = {
    "F2FP.MERGE_C": lambda: random_kernels.sweep(90, 1),
    "LDGSTS.E/uniform": lambda: translation.with_only(
        ["copies_by_block"], translation.ptx_of("copies.cu", 90)
    ),
}
SHAPE, DESCRIPTOR, WAITS, REUSE = 9, 76, 116, 122  # where these fields start
SPARE_UNIFORM, SHIFT = 40, 4
# UMOV, with the longest stall.
SET_SPARE = 0x000FDE00_00000000_00000000_00007882 | SPARE_UNIFORM << 16 | SHIFT << 32


def bits(word, first, count):
    return word >> first & (1 << count) - 1


def put(word, *fields):
    for first, count, value in fields:
        word ^= (bits(word, first, count) ^ bits(value, 0, count)) << first
    return word


def changed(instruction):
    word = instruction.word
    if instruction.form == "F2FP.PACK_AB" and bits(word, 72, 6) == 0:
        # What was rounded into the high half now gives one of its own halves.
        high = instruction.offset >> 4 & 1
        return put(word, (24, 8, 255), (64, 8, bits(word, 24, 8)), (72, 1, high), (78, 1, 1), (REUSE, 4, 0))
    if instruction.form == "LDGSTS.E":
        offset = bits(word, 44, 20) - SHIFT
        return put(word, (SHAPE, 3, 6), (44, 20, offset), (64, 6, SPARE_UNIFORM), (DESCRIPTOR, 1, 0))
    if instruction.text == "@!PT LDS RZ, [0x0]":  # It does nothing, and comes before a copy.
        return put(SET_SPARE, (WAITS, 6, word >> WAITS))
    return word


def make(form, folder):
    cubin = translation.Build(translation.newest(), 90).make(FORMS[form](), folder)
    content = cubin.read_bytes()
    for old, new in {each.word: changed(each) for each in translation.listing(cubin)}.items():
        content = content.replace(old.to_bytes(16, "little"), new.to_bytes(16, "little"))
    cubin.write_bytes(content)
    return cubin
