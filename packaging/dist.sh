#!/bin/sh
# Builds the release for x86-64 Linux with glibc 2.17 or later, in dist/: the executable, the licences of what it
# links, a manylinux2014 wheel that holds the same executable, and the sdist. Run it as `make dist`.
# The compiler and the libraries are prepared once; remove build/dist to start again.
set -eu
cd "$(dirname "$0")/.."
work=$PWD/build/dist
triple=x86_64-conda-linux-gnu
PATH=$work/toolchain/bin:$PWD/build/venv/bin:$PATH

fail() {
    printf 'dist: %s\n' "$@" >&2
    exit 1
}

need_toolchain() {
    [ ! -f "$work/toolchain/ready" ] || return 0
    installer=$(command -v micromamba || command -v mamba || command -v conda) ||
        fail "the compiler for glibc 2.17 comes from conda-forge, and none of micromamba, mamba and conda is on PATH." \
            "micromamba is one file and needs no root. Get it as its manual says, then run make dist again:" \
            "https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html"
    echo "dist: installing the compiler in build/dist/toolchain" >&2
    rm -rf "$work/toolchain"
    "$installer" create -q -y -p "$work/toolchain" --override-channels -c conda-forge \
        gcc_impl_linux-64=13 gxx_impl_linux-64=13 sysroot_linux-64=2.17 >/dev/null
    # This compiler would write its own folder into every program, as a place to load libraries from.
    sed -i 's/%{!static:-rpath [^}]*}//' "$($triple-gcc -print-file-name=specs)"
    touch "$work/toolchain/ready"
}

# conda-forge has no libbacktrace. The system's calls only what glibc 2.17 has too, or else linking fails.
copy_libbacktrace() {
    [ -f "$(gcc -print-file-name=libbacktrace.a)" ] || fail "gcc has no libbacktrace.a; Debian's and Ubuntu's has."
    cp -p "$(gcc -print-file-name=libbacktrace.a)" "$work/libraries/lib"
    cp -p "$(gcc -print-file-name=include/backtrace.h)" "$work/libraries/include"
}

# The same holds for the parts of Debian's libsquashfs that read an image.
copy_libsquashfs() {
    cp -p "$(gcc -print-file-name=libsquashfs.a)" "$work/libraries/lib"
    cp -pR /usr/include/sqfs "$work/libraries/include"
}

print_licences() {
    printf '==== cuwhy ====\n\n'
    cat LICENSE "$work"/libraries/licences/*.txt
    printf '\n==== libbacktrace ====\n\n'
    sed '/\*\//q' "$work/libraries/include/backtrace.h"
    printf '\n==== xxHash ====\n\n'
    sed '/\*\//q' "$work/libraries/include/xxhash.h"
    printf '\n==== libsquashfs, of squashfs-tools-ng ====\n\n'
    echo 'To link another version of it, run make dist in the sources of cuwhy.'
    cat /usr/share/doc/libsquashfs-dev/copyright /usr/share/common-licenses/LGPL-3 /usr/share/common-licenses/GPL-3
    printf '\n==== libgcc and libstdc++ ====\n\n'
    echo 'GNU General Public License, version 3, with this exception:'
    echo
    cat "$work/toolchain/share/licenses/gcc/RUNTIME.LIBRARY.EXCEPTION"
}

[ "$(uname -sm)" = "Linux x86_64" ] || fail "this runs on x86-64 Linux only; elsewhere, use make install or pip install ."
need_toolchain
scripts/setup.sh apt cmake gcc dpkg-dev libsquashfs-dev libxxhash-dev
scripts/setup.sh python
pip install -q --disable-pip-version-check build auditwheel patchelf 'scikit-build-core>=0.10'
packaging/static_libraries.sh $triple packaging/glibc217.cmake build/dist
copy_libbacktrace
copy_libsquashfs
cp -p /usr/include/xxhash.h "$work/libraries/include"

mkdir -p dist
rm -rf "$work/wheel" dist/cuwhy dist/cuwhy-*.whl dist/cuwhy-*.tar.gz
print_licences >dist/LICENSES.txt
python -m build --no-isolation --wheel --outdir "$work/wheel" -Cbuild-dir="$work/cuwhy" \
    -Ccmake.define.CMAKE_TOOLCHAIN_FILE="$PWD/packaging/glibc217.cmake" -Ccmake.define.CUWHY_NOTICES="$PWD/dist/LICENSES.txt"
# This refuses a program that needs a newer glibc.
auditwheel repair --plat manylinux2014_x86_64 --only-plat --wheel-dir dist "$work"/wheel/*.whl
$triple-strip -o dist/cuwhy "$work/cuwhy/cuwhy"
python -m build --no-isolation --sdist --outdir dist
ls -l dist
