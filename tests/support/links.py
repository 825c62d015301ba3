"""Programs with a device link, and the errors that an H200 with driver 580.178.04 gave for them.

Each row has nvcc's flags for which_arch.cu, for other.cu if that is linked in, and for the link.
"""

import csv
import re

import probes

OTHER = probes.DATA / "other.cu"
with open(probes.DATA / "h200-driver580-links.tsv") as table:
    ROWS = list(csv.DictReader(table, delimiter="\t"))
SETTINGS = {"plain": {}, "forced": {"CUDA_FORCE_PTX_JIT": "1"}, "disabled": {"CUDA_DISABLE_PTX_JIT": "1"}}


def variables(column):
    return SETTINGS[column] | {"CUDA_CACHE_DISABLE": "1"}


def build(row, make):
    """`make(name, *arguments)` has nvcc write a file of that name unless it exists, and returns its path."""
    objects = [
        make(re.sub(r"\W+", "_", source.stem + flags) + ".o", "-c", *flags.split(), source)
        for source, flags in ((probes.SOURCE, row["compile"]), (OTHER, row["other"]))
        if flags != "-"
    ]
    return make(row["name"], *row["link"].split(), *objects)
