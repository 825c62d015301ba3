#!/bin/sh
# Rebuilds the seeds in tests/fuzz/cases/{binary,package,translate}. Needs nvcc 13, gcc, binutils, mingw-w64, zstd and Python.
# The seeds are kept small, and link nothing of CUDA's.
set -eu
cases=$(cd "$(dirname "$0")" && pwd)/cases
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
mkdir -p "$cases/binary"
cd "$work"

cat >kernel.cu <<'SOURCE'
template <typename T> __global__ void fill(T *p) { *p = 1; }
template __global__ void fill<int>(int *);
SOURCE
nvcc -ptx -arch=compute_80 kernel.cu -o seed.ptx
nvcc -cubin -arch=sm_86 kernel.cu -o seed.cubin
nvcc -fatbin -arch=sm_90a --no-compress kernel.cu -o seed-plain.fatbin
nvcc -fatbin -arch=sm_75 -lineinfo -Xfatbin=-compress-all --compress-mode=speed kernel.cu -o seed-lz4.fatbin
nvcc -fatbin -arch=sm_120f -Xfatbin=-compress-all --compress-mode=size kernel.cu -o seed-zstd.fatbin
nvcc -fatbin -dlto -arch=sm_80 -rdc=true kernel.cu -o seed-lto.fatbin
nvcc -fatbin -gencode arch=compute_75,code=sm_75 -Xfatbin=-compress-all kernel.cu -o result.fatbin

# embed OUTPUT SECTION FILE...: an assembler source that holds the files in the section.
embed() {
    output=$1
    printf '.section %s\n' "$2" >"$output"
    shift 2
    printf '.balign 8\n.incbin "%s"\n.zero 8\n' "$@" >>"$output"
}
embed old.s '.nv_fatbin,"a"' seed-lz4.fatbin
embed mixed.s '.nv_fatbin,"a"' seed-lz4.fatbin seed-zstd.fatbin
embed relocatable.s '__nv_relfatbin,"a"' seed-lz4.fatbin
cat >linked.s <<'SOURCE'
.section .nv_fatbin,"a"
.balign 8
result: .incbin "result.fatbin"
.section __nv_relfatbin,"a"
.incbin "seed-lz4.fatbin"
.balign 8
.incbin "seed-lto.fatbin"
.section .nvFatBinSegment,"aw"
.long 0x466243B1, 2
.quad result, 0
SOURCE
embed loose.s .rodata seed.ptx seed.cubin seed-lz4.fatbin
embed windows.s '.nv_fatb,"dr"' seed-lz4.fatbin
echo 'int cudaMalloc(void) { return 0; }' >runtime.c
echo 'int cudaMalloc(void); int cudaRuntimeGetVersion(int *v) { *v = 12040; return cudaMalloc(); }' >user.c
echo 'libcudart.so.12 { cudaMalloc; };' >runtime.map

small='-Os -s -nostdlib -shared -fPIC -Wl,-z,noseparate-code,-z,norelro,-z,noexecstack,--build-id=none'
gcc -c old.s -o seed.o
gcc -c -m32 relocatable.s -o seed-32.o
gcc -c loose.s -o seed-with-code-in-a-data-section.o
# shellcheck disable=SC2086
{
    gcc $small runtime.c -Wl,-soname,libcudart.so.12,--version-script,runtime.map -o seed-runtime.so
    gcc $small user.c mixed.s seed-runtime.so -Wl,-rpath,"\$ORIGIN/lib" -o seed.so
    gcc $small linked.s -o seed-device-link.so
    gcc $small user.c old.s -o seed-static-runtime.so
}
ar rcsD seed.a seed.o seed-with-code-in-a-data-section.o

windows=x86_64-w64-mingw32
printf 'LIBRARY cudart64_102.dll\nEXPORTS\ncudaMalloc\n' >runtime.def
$windows-dlltool -d runtime.def -l runtime.lib
$windows-gcc -c windows.s -o seed.obj
$windows-gcc -c windows.s -Wa,-mbig-obj -o seed-big.obj
$windows-gcc -Os -s -nostdlib -shared -Wl,--no-insert-timestamp,-e,0 user.c windows.s runtime.lib -o seed.dll
$windows-ar rcsD seed.lib seed.obj

chmod -x seed*
cp seed* "$cases/binary"

mkdir -p ops ops-1.0.dist-info info "$cases/package"
cp seed.so ops
echo 'ops/seed.so,,' >ops-1.0.dist-info/RECORD
echo '{"name": "ops", "version": "1.0", "build": "cuda120py311_0", "subdir": "linux-64"}' >info/index.json
pack() { tar --owner=0 --group=0 --numeric-owner --mtime=@0 -b 1 -caf "$@"; }
pack pkg-ops.tar.zst ops
pack info-ops.tar.zst info
for ending in tar tar.gz tar.bz2 tar.xz; do
    pack "$cases/package/seed.$ending" info seed.ptx
done
python3 -m zipfile -c "$cases/package/seed.whl" ops ops-1.0.dist-info
python3 -m zipfile -c "$cases/package/seed.conda" pkg-ops.tar.zst info-ops.tar.zst

mkdir -p "$cases/translate"
cp "$cases"/../../data/translate/*.cu* .
for seed in control:75 memory:86 textures:75 warps:80 tensors:80 copies:80 hopper:90; do
    nvcc -cubin -arch="sm_${seed#*:}" "${seed%:*}.cu" -o "$cases/translate/${seed%:*}.cubin"
done
nvcc -cubin -rdc=true -arch=sm_86 control.cu
nvlink -arch=sm_86 control.cubin -o "$cases/translate/linked.cubin"
