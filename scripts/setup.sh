#!/bin/sh
# Installs what a make target needs and the machine lacks: system packages with apt (through sudo unless
# root), and Python tools in build/venv. On other systems it names the packages and carries on.
# Usage: scripts/setup.sh build|python|test|lint|bench|catalog|packages, or: scripts/setup.sh apt PACKAGE...
set -eu
cd "$(dirname "$0")/.."
venv=build/venv

need_packages() {
    if ! command -v dpkg-query >/dev/null; then
        echo "setup: this is not Debian or Ubuntu; make sure that you have: $*" >&2
        return
    fi
    missing=
    for package; do
        dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing="$missing $package"
    done
    [ -n "$missing" ] || return 0
    echo "setup: installing$missing" >&2
    as_root=
    [ "$(id -u)" = 0 ] || as_root=sudo
    $as_root apt-get -qq update || true
    # shellcheck disable=SC2086
    $as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=600 install \
        --no-install-recommends $missing >/dev/null ||
        echo "setup: could not install$missing; the build will name what it cannot find" >&2
}

need_build() {
    command -v cmake >/dev/null || need_packages cmake
    need_packages gcc g++ libc6-dev libarchive-dev libjansson-dev libpcre2-dev libzstd-dev liblz4-dev \
        zlib1g-dev libbz2-dev liblzma-dev nettle-dev libsquashfs-dev libyaml-dev libxxhash-dev
    # By itself, since Ubuntu before 23.04 lacks it.
    need_packages libtomlplusplus-dev
}

need_python() {
    if [ ! -x $venv/bin/pip ]; then
        python3 -c 'import ensurepip' 2>/dev/null || need_packages python3 python3-venv
        python3 -m venv $venv
    fi
    [ $# = 0 ] || $venv/bin/pip install -q --disable-pip-version-check "$@"
}

# NVIDIA's own wheels, which make a toolkit in one folder.
need_toolkit() {
    need_python "$@"
    ln -sfn "$(cd $venv/lib/python3*/site-packages/nvidia/cu13 && pwd)" $venv/cuda
    [ -d $venv/cuda/lib64 ] || ln -sfn lib $venv/cuda/lib64
}

# need_file FOLDER FILE WHEEL: one file out of one of NVIDIA's wheels.
need_file() {
    [ ! -f "$1/$2" ] || return 0
    need_python --target "$1/wheel" --upgrade --no-deps "$3"
    install -D "$1"/wheel/nvidia/*/"$2" "$1/$2"
    rm -r "$1/wheel"
}

# Wheels that have machine code for old GPUs only (500 MB), and the runtimes that they need on a GPU.
need_old_packages() {
    for wheel in dgl-cu102==0.5.2 paddlepaddle-gpu==1.8.5.post107 warpctc-pytorch10-cuda100==0.1.3 \
        dgl-cu92==0.5.2 warpctc-pytorch10-cuda92==0.1.3 bitsandbytes-cuda111==0.26.0.post2 bitsandbytes==0.35.4; do
        $venv/bin/pip download -q --disable-pip-version-check --no-deps --python-version 3.7 \
            --platform manylinux1_x86_64 -d build/packages $wheel
    done
    need_file build/packages lib/libcudart.so.11.0 nvidia-cuda-runtime-cu11==11.8.89
    for version in 9.2 10.0 10.2; do
        [ ! -f build/packages/lib/libcudart.so.$version ] || continue
        if micromamba create -qy --no-deps -p "$PWD/build/packages/conda" -c conda-forge cudatoolkit=$version; then
            cp build/packages/conda/lib/libcudart.so.$version build/packages/lib
            rm -r build/packages/conda
        else
            echo "setup: the tests that need libcudart.so.$version in build/packages/lib will be skipped" >&2
        fi
    done
}

case "${1:-}" in
build) need_build ;;
python) need_python ;;
test)
    need_build
    need_packages libcmocka-dev binutils patch patchelf squashfs-tools
    need_python -r tests/requirements.txt
    if ! nvcc --version 2>/dev/null | grep -q 'release 13'; then
        need_toolkit 'cuda-toolkit[nvcc,cudart,crt,nvvm,cccl,curand]==13.0.*'
    fi
    need_file $venv bin/nvdisasm nvidia-cuda-nvdisasm==13.2.86
    need_file build/toolkits/11.8 bin/ptxas nvidia-cuda-nvcc-cu11==11.8.89
    ;;
lint)
    need_build
    need_packages libcmocka-dev clang-format-14 clang-tidy-14
    need_python ruff==0.14.0 mypy==1.18.2 pypi-simple remotezip -r tests/requirements.txt
    ;;
bench)
    need_packages time unzip
    need_python nvidia-cuda-cuobjdump
    ls "$(dirname "$(command -v nvcc || echo .)")"/../lib64/libcudnn_engines_precompiled.so.9 >/dev/null 2>&1 ||
        need_python nvidia-cublas nvidia-cudnn-cu13 nvidia-nccl-cu13
    need_toolkit
    ;;
catalog) need_python pypi-simple remotezip uv ;;
packages)
    need_file build/toolkits/12.4 bin/ptxas nvidia-cuda-nvcc-cu12==12.4.131
    need_old_packages
    # For CUDA 13, without PTX (530 MB).
    $venv/bin/pip download -q --disable-pip-version-check --no-deps --python-version 3.12 \
        --platform manylinux_2_28_x86_64 -d build/packages torch==2.11.0
    ;;
apt)
    shift
    need_packages "$@"
    ;;
*)
    echo "usage: $0 build|python|test|lint|bench|catalog|packages" >&2
    exit 2
    ;;
esac
