"""What `cuwhy patch` makes of GPU code, and when `check` offers it."""

import os
import shlex
import shutil
import subprocess
from pathlib import Path

import forge
import hosts
import pytest
from fix_bench import DEMANDING, HEADER, LOADER, MODEST, TESTS, build_driver, tool
from fix_builds import PATH_WITHOUT_PTXAS
from hosts import WITHOUT_COMPILER, newer

# Needs sm_89.
EIGHT_BITS = (
    ".visible .entry narrow() {\n.reg .b16 x;\n.reg .f32 f;\ncvt.rn.satfinite.e4m3x2.f32 x, f, f;\nret; }\n"
)


@pytest.fixture
def patch(cuwhy, tmp_path):
    def run(*arguments, status=0, **options):
        outcome = cuwhy("patch", *arguments, "--json", cwd=tmp_path, **options)
        assert outcome.status == status, outcome.out + outcome.err
        return outcome

    return run


@pytest.fixture
def with_ptx(tmp_path):
    """Makes libdemo.so, with a module for each text."""

    def make(*texts, sm=100):
        containers = []
        for text in texts:
            (tmp_path / "in.ptx").write_text(HEADER.format("9.0", f"sm_{sm}") + text)
            tool("fatbinary", "-64", "--create=c", f"--image3=kind=ptx,sm={sm},file=in.ptx", cwd=tmp_path)
            containers.append((tmp_path / "c").read_bytes())
        return hosts.library(tmp_path / "libdemo.so", *containers)

    return make


def with_ptxas(folder, script):
    """The variables under which this script is ptxas."""
    version = '[ "$1" != --version ] || { echo "Cuda compilation tools, release 11.8"; exit; }'
    forge.write(folder, {"bin/ptxas": f"#!/bin/sh\n{version}\n{script}\n"})
    (folder / "bin/ptxas").chmod(0o755)
    return {"PATH": str(folder / "bin")}


def offers(outcome):
    return [
        fix["command"] for fix in outcome.findings[0]["fixes"] if fix.get("command", "").startswith("cuwhy ")
    ]


def test_a_build_of_nvcc_is_patched_by_the_command_that_check_offers(cuwhy, nvcc, tmp_path):
    nvcc("-arch=sm_100", "-O2", "-maxrregcount=40", TESTS / "data/which_arch.cu", "-o", tmp_path / "app")
    offered = offers(cuwhy("check", "app", "--gpu", "H100", "--json", cwd=tmp_path))
    assert offered == ["cuwhy run --fix -- ./app", "cuwhy patch app -o patched/ --gpu 9.0"]
    assert cuwhy(*shlex.split(offered[1])[1:], cwd=tmp_path).status == 0
    copy = tmp_path / "patched/app"
    assert cuwhy("check", copy, "--gpu", "9.0,10.0,12.0", "--json").verdicts == [
        ("native", 0),
        ("native", 0),
        ("jit", 0),
    ]
    assert b"-maxrregcount 40" in copy.read_bytes().split(b"cuwhy-patch 13")[1]
    assert (
        subprocess.run(copy, capture_output=True).stdout
        == subprocess.run(tmp_path / "app", capture_output=True).stdout
    )
    assert "patched  for sm_90 by cuwhy" in cuwhy("inspect", copy).out


@pytest.mark.parametrize("flags", [[], ["-rdc=true"]])
def test_machine_code_is_translated(patch, cuwhy, nvcc, tmp_path, flags):
    nvcc("-gencode=arch=compute_75,code=sm_75", *flags, TESTS / "data/which_arch.cu", "-o", tmp_path / "app")
    assert (
        "sm_75 was translated to PTX and compiled by ptxas" in patch("app", "-o", "copy", "--gpu", "9.0").out
    )
    assert cuwhy("check", tmp_path / "copy", "--gpu", "7.5,9.0", "--json").verdicts == [("native", 0)] * 2
    assert "sm_75 was translated" in patch("app", "--dry-run", "--gpu", "12.0").out


def test_new_code_asks_for_a_newer_driver_only_on_its_own_gpu(patch, cuwhy, tmp_path):
    text = b".version 7.8\n.target sm_86\n.address_size 64\n.entry k() { ret; }\n"
    (tmp_path / "k.ptx").write_bytes(text)
    tool("fatbinary", "-64", "--create=c", "--image3=kind=ptx,sm=86,file=k.ptx", cwd=tmp_path)
    patch(hosts.library(tmp_path / "a.so", (tmp_path / "c").read_bytes()), "-o", "b.so", "--gpu", "7.5")
    results = cuwhy("check", tmp_path / "b.so", "--gpu", "7.5,8.6", "--json").json["results"]
    assert [result["least_driver"][:3] for result in results] == ["580", "550"]  # 550 unpacks zstd


def test_a_device_link_is_made_again(patch, cuwhy, nvcc, tmp_path):
    nvcc(
        "-arch=sm_100",
        "-rdc=true",
        TESTS / "data/which_arch.cu",
        TESTS / "data/other.cu",
        "-o",
        tmp_path / "app",
    )
    toolkit = Path(shutil.which("nvcc")).resolve().parents[1]
    outcome = patch("app", "-o", "copy", "--gpu", "9.0", env={"CUDA_HOME": str(toolkit)})
    assert "compiled by nvJitLink" in outcome.out
    assert cuwhy("check", tmp_path / "copy", "--gpu", "9.0", "--json").verdicts[0][1] == 0


def test_the_driver_takes_the_copy_and_sees_the_old_virtual_architecture(patch, with_ptx, tmp_path):
    patch(with_ptx(MODEST), "-o", "copy.so", "--gpu", "9.0")
    (tmp_path / "image").write_bytes(hosts.containers_of(tmp_path / "copy.so")[0])
    build_driver(tmp_path)
    command = [*LOADER, "library:image", "launch:modest"]
    variables = {"LD_LIBRARY_PATH": str(tmp_path), "STANDIN_GPUS": "90", "STANDIN_FOLDER": str(tmp_path)}
    assert subprocess.check_output(command, cwd=tmp_path, env=os.environ | variables).split() == [
        b"0",
        b"0:100",
    ]


def test_kernels_that_are_left_out_are_named_by_patch_and_by_check(patch, cuwhy, with_ptx, tmp_path):
    library = with_ptx(MODEST + DEMANDING)
    dry = patch(library, "--dry-run", "--gpu", "9.0", status=1).findings
    (finding,) = patch(library, "-o", "copy.so", "--gpu", "9.0", status=1).findings
    assert (finding["code"], finding["severity"], finding["kernels"]) == ("repaired", "error", ["demanding"])
    assert dry[0]["evidence"] == finding["evidence"]
    later = cuwhy("check", tmp_path / "copy.so", "--gpu", "9.0", "--json")
    assert (later.status, later.findings[0]["severity"], later.findings[0]["kernels"]) == (
        0,
        "warning",
        ["demanding"],
    )


def test_a_module_that_is_refused_does_not_stop_the_others(patch, with_ptx, tmp_path):
    outcome = patch(with_ptx(DEMANDING, MODEST), "-o", "copy.so", "--gpu", "9.0", status=1)
    assert (outcome.codes, outcome.findings[0]["kernels"]) == (["gpu-too-old", "repaired"], ["demanding"])
    assert hosts.targets_of(tmp_path / "copy.so") == ["compute_100", "compute_100 sm_90"]


def test_no_gpu_loses_kernels_unless_it_is_pruned(patch, with_ptx, tmp_path):
    library = with_ptx(MODEST + EIGHT_BITS, sm=89)
    assert "--prune gives those GPUs up" in patch(library, "-o", "copy.so", "--gpu", "8.6", status=2).out
    patch(library, "-o", "copy.so", "--gpu", "8.6", "--prune", status=1)
    assert hosts.targets_of(tmp_path / "copy.so") == ["sm_86"]


@pytest.mark.parametrize(
    ("script", "words"),
    [
        ("kill -SEGV $$", "crashed on it: SIGSEGV"),
        ("echo 'ptxas fatal : Internal error'; exit 1", "crashed on it"),
    ],
)
def test_a_crash_of_the_compiler_is_not_blamed_on_the_code(patch, tmp_path, script, words):
    library = hosts.library(tmp_path / "a.so", newer())
    outcome = patch(library, "-o", "b.so", *WITHOUT_COMPILER, env=with_ptxas(tmp_path, script), status=2)
    assert f"ptxas 11.8 {words}" in outcome.out


def test_a_kill_while_compiling_leaves_nothing(patch, tmp_path):
    variables = with_ptxas(tmp_path, "kill -KILL $PPID")
    wheel = hosts.wheel(tmp_path, {"a.so": hosts.library(tmp_path / "bin/a.so", newer()).read_bytes()})
    patch(wheel, "-o", "out/", *WITHOUT_COMPILER, env=variables, status=-9)
    assert sorted(os.listdir(tmp_path)) == ["bin", wheel.name]


def test_without_a_compiler_thrust_is_refused_and_other_ptx_is_a_warning(patch, tmp_path):
    library = hosts.library(tmp_path / "a.so", newer(), newer(kernels=["_ZN6thrust8cuda_cub3cub4sortEv"]))
    outcome = patch(library, "-o", "b.so", *WITHOUT_COMPILER, env={"PATH": PATH_WITHOUT_PTXAS}, status=1)
    assert "virtual architecture" in outcome.out and outcome.findings[1]["severity"] == "warning"
    assert hosts.targets_of(tmp_path / "b.so") == ["sm_75 compute_75 compute_61", "sm_75 compute_75"]


def test_ptx_that_is_too_new_gives_way_to_a_lower_version(patch, tmp_path):
    patch(hosts.library(tmp_path / "a.so", newer("compute_52")), "-o", "b.so", *WITHOUT_COMPILER)
    (entry,) = hosts.entries(hosts.containers_of(tmp_path / "b.so")[0])
    assert entry.target == "compute_52" and b".version 7.4\n" in entry.content


def test_prune_keeps_what_the_named_gpus_pick(patch, cuwhy, tmp_path):
    wide, filler = "sm_70 sm_75 sm_80 sm_86 compute_70 compute_86", os.urandom(20000)
    modules = [forge.module(wide, filler=filler), forge.module("sm_100a sm_120a")]
    wheel = hosts.wheel(tmp_path, {"a.so": hosts.library(tmp_path / "a.so", *modules).read_bytes()})
    assert "no fault" in patch(wheel, "-o", "same.whl", "--gpu", "8.9,9.0", status=2).out
    patch(wheel, "-o", "small.whl", "--gpu", "8.9,9.0", "--prune")
    (tmp_path / "b.so").write_bytes(hosts.wheel_files(tmp_path / "small.whl")["a.so"])
    assert hosts.targets_of(tmp_path / "b.so") == ["sm_86 compute_86", "sm_100"]
    sizes = [
        cuwhy("inspect", each, "--json").json["files"][0]["bytes"] for each in (wheel, tmp_path / "small.whl")
    ]
    assert (
        sizes[1] == {name: sizes[0][name] for name in ("sm_86", "compute_86", "sm_100a")}
        and sizes[1]["sm_86"] > 20000
    )


def test_this_machine_is_the_default(patch, machine, with_ptx, cuwhy, tmp_path):
    library = with_ptx(MODEST)
    patch(
        library,
        "-o",
        "copy.so",
        env=machine("H100|90|1;A100|80|2", STANDIN_CUDA="13000", STANDIN_DRIVER="580.65.06"),
    )
    assert hosts.targets_of(tmp_path / "copy.so") == ["compute_100 sm_90 sm_80"]
    assert "--gpu" in patch(library, "-o", "other.so", env=machine(""), status=2).err


@pytest.mark.parametrize("name", ["libcublas.so.11", "libcudnn_ops-1a2b3c.so.8"])
def test_nvidias_libraries_are_never_rewritten(patch, tmp_path, name):
    hosts.library(tmp_path / name, newer())
    assert "NVIDIA's own" in patch(name, "-o", "copy", "--prune", *WITHOUT_COMPILER, status=2).out
    assert "NVIDIA's own" in patch(name, "-o", "copy", "--prune", "--gpu", "7.5", status=2).out


def test_nvidias_kernels_are_not_translated_where_they_are_linked_in(patch, cuwhy, tmp_path):
    library = hosts.library(tmp_path / "a.so", newer("sm_70", kernels=["volta_sgemm_128x64_nn"]))
    assert "machine code of cuBLAS or cuDNN" in patch(library, "--dry-run", "--gpu", "9.0", status=2).out
    assert offers(cuwhy("check", library, "--gpu", "9.0", "--json")) == []


@pytest.mark.parametrize(
    ("targets", "gpu", "way"),
    [
        ("sm_70", "9.0", "by translating"),
        ("sm_86", "12.0", "by translating"),
        ("sm_90", "12.0", "by translating"),
        ("compute_86", "7.5", "from its PTX"),
        ("sm_60", "9.0", None),
        ("sm_100", "12.0", None),
        ("sm_86", "7.5", None),
        ("sm_90a compute_90a", "12.0", None),
    ],
)
def test_check_offers_a_repair_only_with_something_to_start_from(check, targets, gpu, way):
    fixes = check(forge.library(newer(targets)), "--gpu", gpu).findings[0]["fixes"]
    texts = [fix["text"] for fix in fixes if "cuwhy" in fix["text"]]
    assert len(texts) == (2 if way else 0) and (not way or way in texts[0])


def test_a_framework_is_offered_no_translation(cuwhy, tmp_path):
    for name, offered in (("paddlepaddle_gpu", False), ("small_extension", True)):
        files = forge.with_record(name, "1.0", {"core.so": forge.library(newer("sm_70"))})
        (tmp_path / "a.whl").write_bytes(forge.zip_of(files))
        commands = offers(cuwhy("check", "a.whl", "--gpu", "9.0", "--json", cwd=tmp_path))
        assert ("cuwhy patch a.whl -o patched/ --gpu 9.0" in commands) == offered


@pytest.mark.parametrize(("toolkit", "ways"), [("13.0", ["cuwhy run --fix"]), ("11.7", [])])
def test_a_framework_whose_libraries_know_the_gpu_is_offered_only_run_fix(cuwhy, tmp_path, toolkit, ways):
    library = forge.library(forge.module("sm_80", toolkit=toolkit))
    (tmp_path / "a.whl").write_bytes(forge.zip_of(forge.with_record("torch", "2.11.0", {"core.so": library})))
    outcome = cuwhy("check", tmp_path / "a.whl", "--gpu", "9.0", "--json")
    assert [way for way in ("cuwhy run --fix", "cuwhy patch") if way in outcome.out] == ways


def test_windows_is_offered_only_patch(check):
    (command,) = offers(check(forge.dll(newer("sm_70")), "--gpu", "8.6", "--driver", "537.13", name="a.dll"))
    assert command.startswith("cuwhy patch ") and command.endswith(" -o patched/ --gpu 8.6 --driver 537.13")


def test_modules_with_the_targets_of_nvidias_kernels_are_left_alone_too(patch, tmp_path):
    theirs = [
        newer("sm_35 sm_70", kernels=[name])
        for name in ("_ZN8cusparse1aEv", "_ZN8cusparse1bEv", "plain_name")
    ]
    library = hosts.library(tmp_path / "a.so", *theirs, newer("compute_86"))
    outcome = patch(library, "-o", "b.so", "--gpu", "8.0", "--driver", "11.4", "--strict", status=1)
    assert outcome.findings[0]["kernels"] == ["cusparse::a()", "cusparse::b()", "plain_name"]
    (reason,) = (note["text"] for note in outcome.findings[0]["evidence"] if "stays" in note["text"])
    assert "machine code of cuSPARSE" in reason


OLD = forge.module("sm_70 sm_75 compute_70", toolkit="10.0")


@pytest.mark.parametrize(
    ("name", "gpu", "instead"),
    [
        ("libcublas.so.10.0.130", "9.0", "cuBLAS 10.1"),
        ("cublas64_92.dll", "8.6", "cuBLAS 10.1"),
        ("libcudnn-0a1b2c3d.so.7.6.5", "8.0", "cuDNN 9"),
        ("libcudnn.so.8", "12.0", "cuDNN 9"),
        ("libcublas.so.10.0", "7.5", None),
        ("libcublas.so.10", "9.0", None),
        ("cublas64_10.dll", "9.0", None),
        ("libcublas.so.10.2.2.89", "9.0", None),
        ("libcudnn.so.8", "9.0", None),
        ("libcurand.so.10.0", "9.0", None),
    ],
)
def test_old_libraries_are_errors_where_they_lack_kernels(check, name, gpu, instead):
    outcome = check(forge.dll(OLD) if name.endswith(".dll") else forge.library(OLD), "--gpu", gpu, name=name)
    assert (outcome.status, outcome.verdicts[0][0] == "partial") == (int(bool(instead)), bool(instead))
    assert not instead or (
        outcome.codes == ["gpu-too-new"] and instead in outcome.findings[0]["fixes"][0]["text"]
    )


def test_a_program_that_links_an_old_library_is_offered_no_repair(check):
    outcome = check(forge.dll(newer("sm_70"), imports=["cudnn64_7.dll"]), "--gpu", "8.6", name="a.dll")
    assert any("cuDNN 7 lacks kernels" in finding["message"] for finding in outcome.findings)
    assert "cuwhy patch " not in outcome.out.replace("`cuwhy patch`", "")


def test_patch_is_loud_about_an_old_library_that_is_loaded_by_name(patch, tmp_path):
    (tmp_path / "name.c").write_text('const char *name = "libcublas.so";')
    module = forge.module("sm_70 compute_90", toolkit="10.0")
    for name, flags, status in (("quiet.so", [], 0), ("loud.so", [tmp_path / "name.c"], 1)):
        library = hosts.build(tmp_path / name, [module], "-shared", "-fPIC", *flags)
        outcome = patch(library, "-o", "out/", "--gpu", "8.0", "--driver", "11.4", status=status)
        assert ("cuBLAS 10.0 lacks kernels" in outcome.out) == bool(status)
