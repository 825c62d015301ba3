"""A module that is too large to be translated whole, and ways to use it through the driver API.

Usage: first_use.py IMAGE module|library|function STEP[:OPERAND]... With "function", the image is a library
and its kernels are used as functions. It prints each step's result, on a real driver or the stand-in.
"""

import ctypes
import os
import shutil
import struct
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from ctypes import addressof, byref, c_char_p, c_int, c_size_t, c_uint, c_void_p
from pathlib import Path

LONG_NAME = "k9" + "_long" * 300
BALLAST = "@%p fma.rn.f32 %f, %f, %f, %f;\n" * 200 + "@%p st.global.f32 [%at + 4], %f;\n"
BODIES = {f"k{n}": f"st.global.u32 [%at], {n};\n" + BALLAST for n in range(1, 41)} | {
    LONG_NAME: "st.global.u32 [%at], 9;\n" + BALLAST,
    "bump": "red.global.add.u32 [total], 1;\nst.global.u32 [%at], 0;",
    "asserts": "st.global.u32 [%at], 0;\ntrap;",
    "hollow": "",
    "odd": "st.global.u32 [%at], 0;\npmevent 1;",
}
START = """.reg .b64 %at; .reg .f32 %f; .reg .pred %p;
ld.param.u64 %at, [out]; ld.global.f32 %f, [%at + 4]; setp.gt.f32 %p, %f, 0f7f000000;"""

# Steps, and what they print.
WAYS = {
    "launches": (f"launch:k1 cooperative:k2 extended:k3 launch:{LONG_NAME} launch:k1", "1 2 3 9 1"),
    "variables": ("launch:bump launch:k1 launch:bump total", "0 1 0 2"),
    "attributes": ("is_real:k4 allow:k5,80000 launch:k5,80000", "True 0 5"),
    "graphs": ("capture:k6 node:k7,k8", "6 7,True,8"),
    "threads": ("threads:k10", "[10]"),
    "other-handles": ("listed:k11 sibling:k1,k12", "11 12"),
    "reload": ("launch:k1 unload load launch:k2 launch:k1", "1 0 0 2 1"),
    "reset": ("launch:k1 reset launch:k2 launch:k1", "1 0 2 1"),
}


def build(path, sm=80, bodies=BODIES):
    kernels = [
        f".visible .entry {name}(.param .u64 out) {{\n{START}\n{body}\nret; }}"
        for name, body in bodies.items()
    ]
    header = f".version 7.8\n.target sm_{sm}\n.address_size 64\n.visible .global .u32 total;\n"
    path.with_suffix(".ptx").write_text(header + "\n".join(kernels))
    ptxas = Path(shutil.which("nvcc")).with_name("ptxas")
    subprocess.run([ptxas, f"-arch=sm_{sm}", path.with_suffix(".ptx"), "-o", path], check=True)
    return path


class CudaError(Exception):
    pass


class Program:
    def __init__(self, image, api):
        self.cuda, self.image, self.api = ctypes.CDLL("libcuda.so.1"), image, api
        self.call("cuInit", 0)
        self.device(0)
        self.load()

    def call(self, name, *arguments):
        if error := getattr(self.cuda, name)(*arguments):
            raise CudaError(error)
        return 0

    def get(self, name, *arguments, kind=c_void_p):
        result = kind()
        self.call(name, byref(result), *arguments)
        return result

    def device(self, number):
        self.context = self.get("cuDevicePrimaryCtxRetain", int(number))
        self.call("cuCtxSetCurrent", self.context)
        self.memory = self.get("cuMemAlloc_v2", c_size_t(8))
        self.parameters = (c_void_p * 1)(addressof(self.memory))
        return 0

    def load(self, path=None):
        """The image is overwritten afterwards, as a program may do."""
        image = ctypes.create_string_buffer(Path(path or self.image).read_bytes())
        if self.api == "module":
            self.code = self.get("cuModuleLoadData", image)
        else:
            self.code = self.get("cuLibraryLoadData", image, None, None, 0, None, None, 0)
        ctypes.memset(image, 0, len(image))
        return 0

    def unload(self):
        return self.call("cuModuleUnload" if self.api == "module" else "cuLibraryUnload", self.code)

    def loaded(self):
        return self.cuda.standin_loaded()

    def reset(self):
        self.call("cuDevicePrimaryCtxReset_v2", 0)
        self.device(0)
        return self.load() if self.api == "module" else 0

    def module(self):
        return self.code if self.api == "module" else self.get("cuLibraryGetModule", self.code)

    def function(self, name):
        if self.api == "module":
            return self.get("cuModuleGetFunction", self.code, name.encode())
        return self.get("cuKernelGetFunction", self.get("cuLibraryGetKernel", self.code, name.encode()))

    def kernel(self, name):
        if self.api == "library":
            return self.get("cuLibraryGetKernel", self.code, name.encode())
        return self.function(name)

    def find(self, name):
        return int(not self.kernel(name))

    def read(self, address=None):
        self.call("cuCtxSynchronize")
        return self.get("cuMemcpyDtoH_v2", address or self.memory, c_size_t(4), kind=c_int).value

    def start(self, kernel, shared=0, stream=None, call="cuLaunchKernel"):
        self.call(call, kernel, 1, 1, 1, 1, 1, 1, int(shared), stream, self.parameters, None)

    def launch(self, name, shared=0):
        self.start(self.kernel(name), shared)
        return self.read()

    def cooperative(self, name):
        self.start(self.kernel(name), call="cuLaunchCooperativeKernel")
        return self.read()

    def extended(self, name):
        config = struct.pack("7I3Q", 1, 1, 1, 1, 1, 1, 0, 0, 0, 0)
        self.call("cuLaunchKernelEx", config, self.kernel(name), self.parameters, None)
        return self.read()

    def all_devices(self, name):
        launch = struct.pack("Q7I2Q", self.function(name).value, *[1] * 6, 0, 0, addressof(self.parameters))
        self.call("cuLaunchCooperativeKernelMultiDevice", launch, 1, 0)
        return self.read()

    def legacy(self, name):
        return self.call("cuLaunch", self.function(name))

    def total(self):
        return self.read(self.get("cuModuleGetGlobal_v2", None, self.module(), b"total"))

    def attribute(self, name, which):
        call = "cuKernelGetAttribute" if self.api == "library" else "cuFuncGetAttribute"
        return self.get(call, int(which), self.kernel(name), 0, kind=c_int).value

    def is_real(self, name):
        """A stub takes 4 registers. The virtual architecture is the build's."""
        return self.attribute(name, 4) > 4 and self.attribute(name, 5) == 80

    def allow(self, name, shared):
        if self.api == "library":
            return self.call("cuKernelSetAttribute", 8, int(shared), self.kernel(name), 0)
        return self.call("cuFuncSetAttribute", self.kernel(name), 8, int(shared))

    def run(self, graph):
        self.call("cuGraphLaunch", self.get("cuGraphInstantiateWithFlags", graph, c_size_t(0)), None)
        return self.read()

    def capture(self, name):
        stream, kernel, graph = self.get("cuStreamCreate", 0), self.kernel(name), c_void_p()
        self.call("cuStreamBeginCapture_v2", stream, 0)
        self.start(kernel, stream=stream)
        self.call("cuStreamEndCapture", stream, byref(graph))
        return self.run(graph)

    def node_parameters(self, name):
        handle = self.kernel(name).value
        function, kernel = (0, handle) if self.api == "library" else (handle, 0)
        return struct.pack("Q7I4Q", function, *[1] * 6, 0, addressof(self.parameters), 0, kernel, 0)

    def node(self, first, second):
        graph, got = self.get("cuGraphCreate", 0), (c_void_p * 9)()
        node = self.get("cuGraphAddKernelNode_v2", graph, None, c_size_t(0), self.node_parameters(first))
        before = self.run(graph)
        self.call("cuGraphKernelNodeGetParams_v2", node, got)
        same = got[0] == self.function(first).value
        same &= self.api != "library" or got[7] == self.kernel(first).value
        self.call("cuGraphNodeSetParams", node, (bytes(16) + self.node_parameters(second)).ljust(256, b"\0"))
        return f"{before},{same},{self.run(graph)}"

    def threads(self, name):
        def work(_):
            self.call("cuCtxSetCurrent", self.context)
            return self.launch(name)

        with ThreadPoolExecutor(8) as pool:
            return list(set(pool.map(work, range(32))))

    def listed(self, name):
        calls = ("cuModuleGetFunctionCount", "cuModuleEnumerateFunctions", "cuFuncGetName")
        if self.api == "library":
            calls = ("cuLibraryGetKernelCount", "cuLibraryEnumerateKernels", "cuKernelGetName")
        owner = self.code if self.api == "library" else self.module()
        handles = (c_void_p * self.get(calls[0], owner, kind=c_uint).value)()
        self.call(calls[1], handles, len(handles), owner)
        names = {self.get(calls[2], c_void_p(each), kind=c_char_p).value: each for each in handles}
        self.start(c_void_p(names[name.encode()]))
        return self.read()

    def sibling(self, known, name):
        module = self.get("cuFuncGetModule", self.function(known))
        self.start(self.get("cuModuleGetFunction", module, name.encode()))
        return self.read()

    def elsewhere(self, name):
        """Configures a kernel of the first GPU while the second is current."""
        function = self.function(name)
        self.device(1)
        self.call("cuFuncSetAttribute", function, 8, 80000)
        self.device(0)
        return self.launch(name, 80000)

    def fork(self, name):
        if not (child := os.fork()):
            os._exit(self.launch(name))
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])

    def step(self, text):
        verb, _, operands = text.partition(":")
        try:
            return getattr(self, verb)(*filter(None, operands.split(",")))
        except CudaError as error:
            return f"error-{error}"


if __name__ == "__main__":
    program = Program(*sys.argv[1:3])
    print(*map(program.step, sys.argv[3:]))
