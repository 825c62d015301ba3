"""Runs pairs of kernels on the GPU, and tells where their outputs differ.

Each pair runs in a process that a hang or a fault ends, so that it costs the other pairs only a restart. All
kernels take the arguments that tests/data/translate/kernel.cuh describes.
"""

import ctypes
import functools
import json
import signal
import struct
import subprocess
import sys
from ctypes import byref, c_size_t, c_uint64, c_void_p
from pathlib import Path

BLOCK, WORDS, DYNAMIC_SHARED = 256, 64, 4096
THREADS = 1 << 13
SECONDS_FOR_A_PAIR, MOST_RESTARTS = 10, 6
FLOAT_SPECIALS = [
    0,
    0,
    1,
    2,
    0x007FFFFF,
    0x00800000,
    0x3F000000,
    0x3F800000,
    0x3FC00000,
    0x4B000000,
    0x4F000000,
]
FLOAT_SPECIALS += [0x5F000000, 0x7F7FFFFF, 0x7F800000, 0x7F800001, 0x7FC00000, 0x7FFFFFFF, 0x7FFFFFFF]
DOUBLE_SPECIALS = [
    0x000FFFFF,
    0x00100000,
    0x3FF00000,
    0x41E00000,
    0x7FEFFFFF,
    0x7FF00000,
    0x7FF00001,
    0x7FF80000,
]
HALF_SPECIALS = [0x7C00FC00, 0x7E000001, 0x03FF8400, 0x3C007BFF, 0x0000FFFF]
NUMBERS = [0x3FF80000C0200007, 0xFFFFFFFE00000005, 0x40490FDB3E003800, 0x0000000180000000]


def compare(pairs):
    """For each (kernel, reference, candidate), the last two being cubins: None, or what went wrong."""
    results = []
    for _ in range(MOST_RESTARTS):
        if len(results) == len(pairs):
            break
        request = json.dumps(pairs[len(results) :], default=str)
        done = subprocess.run([sys.executable, __file__], input=request, capture_output=True, text=True)
        results += [json.loads(line[7:]) for line in done.stdout.splitlines() if line.startswith("result ")]
        if len(results) < len(pairs):
            hung = done.returncode == -signal.SIGALRM
            results.append({"fault": "it hangs" if hung else done.stderr.strip()[-100:]})
    return results + [{"fault": "not run, after too many faults"}] * (len(pairs) - len(results))


def input_words(count):
    """Groups of four words: random bits, ordinary floats of each width, small numbers or special values."""
    import numpy as np

    random = np.random.default_rng(14)
    specials = np.array(FLOAT_SPECIALS + DOUBLE_SPECIALS + HALF_SPECIALS, "u4")
    kinds = [random.integers(0, 1 << 32, count, "u4"), random.integers(-4, 40, count, "i4").view("u4")]
    kinds += [random.normal(0, 20, count * 4 // size).astype(f"f{size}").view("u4") for size in (2, 4, 8)]
    kinds += [random.choice(np.append(specials, specials | 1 << 31), count)]
    kinds += [np.choose(random.integers(0, len(kinds), count), kinds)]
    return np.choose(random.integers(0, len(kinds), count // 4).repeat(4), kinds)


class Gpu:
    def __init__(self):
        import numpy as np

        self.driver = ctypes.CDLL("libcuda.so.1")
        self.call("cuInit", 0)
        self.call("cuCtxSetCurrent", self.create("cuDevicePrimaryCtxRetain", 0))
        self.input = input_words(1 << 20)
        self.output = np.empty((WORDS, THREADS), "u4")
        self.buffers = [
            self.create("cuMemAlloc_v2", c_size_t(each.nbytes)) for each in (self.input, self.output)
        ]
        self.call("cuMemcpyHtoD_v2", self.buffers[0], self.input.ctypes, c_size_t(self.input.nbytes))
        texels = np.random.default_rng(14).random(4 * 16**3, "f4")
        self.plane, self.volume = self.array(texels, 0), self.array(texels, 16)
        line = struct.pack("<i4xQiiQ", 2, self.buffers[0].value, 3, 1, 4 * THREADS)
        resources = [
            (line, 0),
            *((struct.pack("<i4xQ", 0, each.value), 1) for each in (self.plane, self.volume)),
        ]
        self.extra = struct.pack("<7Q", *NUMBERS, *(self.texture(*each) for each in resources))
        self.maps = [self.tensor_map(each) for each in self.buffers]
        self.module = functools.cache(self.load)

    def call(self, name, *arguments):
        if error := getattr(self.driver, name)(*arguments):
            sys.exit(f"{name} returned {error}")

    def create(self, name, *arguments):
        handle = c_void_p()
        self.call(name, byref(handle), *arguments)
        return handle

    def array(self, texels, depth):
        """16 by 16 by `depth` float4. The structs are CUDA_ARRAY3D_DESCRIPTOR and CUDA_MEMCPY3D."""
        array = self.create("cuArray3DCreate_v2", struct.pack("<3Q3i4x", 16, 16, depth, 0x20, 4, 0))
        source = struct.pack("<32xi4xQ24x2Q", 1, texels.ctypes.data, 256, 16)
        target = struct.pack("<32xi4x16xQ24x", 3, array.value)
        self.call("cuMemcpy3D_v2", source + target + struct.pack("<3Q", 256, 16, depth or 1))
        return array

    def texture(self, resource, filtered):
        """The structs are CUDA_RESOURCE_DESC and CUDA_TEXTURE_DESC."""
        sampling = struct.pack("<5i84x", 1, 1, 1, filtered, not filtered)
        return self.create("cuTexObjectCreate", resource.ljust(144, b"\0"), sampling, None).value

    def tensor_map(self, buffer):
        """1,024 rows of 64 words, in tiles of 16 by 16."""
        room, unsigned_words = ctypes.create_string_buffer(256), 2
        aligned = (ctypes.c_char * 128).from_buffer(room, -ctypes.addressof(room) % 128)
        shape = (
            struct.pack("<2Q", 64, 1024),
            struct.pack("<Q", 256),
            struct.pack("<2I", 16, 16),
            struct.pack("<2I", 1, 1),
        )
        self.call("cuTensorMapEncodeTiled", aligned, unsigned_words, 2, buffer, *shape, 0, 0, 0, 0)
        return aligned

    def load(self, path):
        module, line = self.create("cuModuleLoadData", Path(path).read_bytes()), c_void_p()
        if self.driver.cuModuleGetTexRef(byref(line), module, b"line") == 0:
            self.call("cuTexRefSetFormat", line, 3, 1)
            self.call("cuTexRefSetFlags", line, 1)
            self.call("cuTexRefSetAddress_v2", None, line, self.buffers[0], c_size_t(4 * THREADS))
            plane = self.create("cuModuleGetTexRef", module, b"plane")
            self.call("cuTexRefSetArray", plane, self.plane, 1)
            self.call("cuTexRefSetFilterMode", plane, 1)
        return module

    def run(self, kernel, path):
        function = self.create("cuModuleGetFunction", self.module(path), kernel.encode())
        values = [*self.buffers, c_uint64(THREADS), ctypes.create_string_buffer(self.extra)]
        values = self.maps * kernel.startswith("mapped_") + values
        pointers, size = (
            (c_void_p * len(values))(*map(ctypes.addressof, values)),
            c_size_t(self.output.nbytes),
        )
        self.call("cuMemsetD8_v2", self.buffers[1], 0, size)
        shape = THREADS // BLOCK, 1, 1, BLOCK, 1, 1, DYNAMIC_SHARED
        self.call("cuLaunchKernel", function, *shape, None, pointers, None)
        self.call("cuMemcpyDtoH_v2", self.output.ctypes, self.buffers[1], size)
        return self.output


def difference(gpu, wanted, got):
    wrong = wanted != got
    if not wrong.any():
        return None
    word = int(wrong.any(1).argmax())
    threads = wrong[word].nonzero()[0]
    examples = [
        f"thread {each} with {' '.join(f'{value:08x}' for value in gpu.input[4 * each : 4 * each + 4])}:"
        f" {got[word, each]:08x} instead of {wanted[word, each]:08x}"
        for each in threads[:: max(1, len(threads) // 3)][:3]
    ]
    words = wrong.any(1).nonzero()[0].tolist()
    return {
        "fault": f"words {words} differ, the first in {len(threads)} threads",
        "word": word,
        "examples": examples,
    }


def main():
    gpu = Gpu()
    expected = functools.lru_cache(4)(lambda kernel, path: gpu.run(kernel, path).copy())
    for kernel, reference, candidate in json.load(sys.stdin):
        signal.alarm(SECONDS_FOR_A_PAIR)
        result = difference(gpu, expected(kernel, reference), gpu.run(kernel, candidate))
        print("\nresult", json.dumps(result), flush=True)


if __name__ == "__main__":
    main()
