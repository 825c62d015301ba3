"""Puts all the machine code of a published library through the translator, without a GPU."""

import mmap
import random
import resource
import struct
from collections import Counter, defaultdict

import disassembly
import lz4.block
import packages
import translation
import zstandard
from containers import CUBIN, LZ4, PTX, ZSTD, modules


def unpack(data, at):
    header, size, packed, flags, unpacked = struct.unpack_from("<4xIQI20xQ8xQ", data, at)
    body = data[at + header : at + header + size]
    if flags & ZSTD:
        return zstandard.decompress(body[:packed], unpacked)
    return lz4.block.decompress(body[:packed], unpacked) if flags & LZ4 else body


def extract_cubins(wheel, member, sm, folder):
    """In these libraries, the modules that have PTX are NVIDIA's, and are left alone."""
    library, cubins = packages.extract(wheel, member, folder), []
    with open(library, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        for entries in modules(data):
            if (CUBIN, sm) in entries and all(kind != PTX for kind, _ in entries):
                cubins.append(folder / f"{len(cubins)}.cubin")
                cubins[-1].write_bytes(unpack(data, entries[CUBIN, sm]))
    library.unlink()
    return cubins


def assert_the_decoder_agrees(label, cubins, sm, most=None):
    """With `most`, each cubin gives only so many instructions of one form and set of modifiers."""
    count, distinct, roll = 0, {}, random.Random(1)
    for instructions in map(translation.listing, cubins):
        kinds = defaultdict(list)
        for each in instructions:
            if each.form != "?":
                kinds[each.form, each.text.split()[each.text[0] == "@"]].append(each)
        for kind in kinds.values():
            count += len(kind)
            distinct |= {each.word: each for each in roll.sample(kind, min(len(kind), most or len(kind)))}
    print(f"\n{label}: {count} instructions are decoded, and {len(distinct)} distinct ones compared")
    assert count and disassembly.disagreements(distinct.values(), sm) == []


def seconds_of_children():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def translate_all(label, cubins):
    """Returns the cubin and name of each kernel that is translated, and how many each reason refuses."""
    translated, reasons, start = [], Counter(), seconds_of_children()
    for cubin in cubins:
        result = translation.translate(cubin)
        translated += [(cubin, name) for name in translation.kernels_in(result.ptx)]
        reasons.update(result.refused.values())
    seconds, megabytes = seconds_of_children() - start, sum(each.stat().st_size for each in cubins) / 1e6
    print(f"\n{label}: {len(translated)} of {len(translated) + reasons.total()} kernels are translated")
    print(f"  {megabytes:.0f} MB of cubins took {seconds / megabytes:.3f} s of processor time for each MB")
    print(*(f"  {count} refused: {reason}" for reason, count in reasons.most_common()), sep="\n")
    return translated, reasons
