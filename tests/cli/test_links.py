"""Programs built with -rdc: the result of the device link, and the inputs that are kept beside it."""

import subprocess

import links
import pytest
from forge import dll, library, module, zip_of

OLD = module("sm_70 compute_70")


@pytest.fixture(scope="module")
def make(nvcc, tmp_path_factory):
    folder = tmp_path_factory.mktemp("links")

    def run(name, *arguments):
        if not (folder / name).exists():
            nvcc(*arguments, "-o", folder / name)
        return folder / name

    return run


def build(make, name):
    return links.build(next(row for row in links.ROWS if row["name"] == name), make)


@pytest.mark.parametrize("row", links.ROWS, ids=lambda row: row["name"])
def test_predicts_what_an_h200_did(cuwhy, make, row):
    command = ["check", links.build(row, make), "--gpu", "H200", "--json"]
    seen = {column: cuwhy(*command, env=links.variables(column)).verdicts[0] for column in links.SETTINGS}
    assert {column: str(error) for column, (_, error) in seen.items()} == {each: row[each] for each in seen}
    assert seen["plain"][0] == row["verdict"]


def test_an_input_that_the_link_left_out_is_stale(cuwhy, make):
    [finding] = cuwhy("check", build(make, "stale-input"), "--gpu", "H200", "--json").findings
    assert (finding["code"], finding["kernels"]) == ("stale-build", ["which_arch(int*)"])


def test_the_link_in_an_archive_is_no_stale_member(cuwhy, make, tmp_path):
    member = make("member.o", "-dc", "-arch=sm_75", links.OTHER)
    members = [member, make("dlink.o", "-dlink", "-arch=sm_75", member)]
    subprocess.run(["ar", "rcs", tmp_path / "lib.a", *members], check=True)
    outcome = cuwhy("check", tmp_path / "lib.a", "--gpu", "7.5", "--gpu", "9.0", "--json")
    assert (outcome.verdicts, outcome.errors) == ([("native", 0), ("jit", 0)], [])


def streamed(*modules, **options):
    return zip_of({"libbig.so": library(*modules, before=bytes(40 << 20), **options)})


@pytest.mark.parametrize("container", [library, dll, streamed])
@pytest.mark.parametrize("result", [0, 1])
def test_the_wrappers_tell_the_result_from_a_module_that_looks_the_same(check, container, result):
    code = [module("sm_70", kernels=[name]) for name in ("first", "second")]
    outcome = check(container(*code, relocatable=OLD * 2, linked=[result]), "--gpu", "9.0")
    assert outcome.verdicts == [("partial", 209)]
    assert outcome.findings[0]["kernels"] == [("second", "first")[result]]


@pytest.mark.parametrize("wrappers", [{}, {"linked": [0], "pointers": False}])
def test_without_pointers_a_result_is_known_by_its_shape(check, wrappers):
    assert check(library("sm_70", relocatable=OLD, **wrappers), "--gpu", "9.0").verdicts == [("jit", 0)]
    for ordinary in ("sm_70", "sm_70 sm_75"):
        binary = library("sm_70", ordinary, ordinary, relocatable=OLD, **wrappers)
        assert check(binary, "--gpu", "8.6").errors == ["gpu-too-new"]


def test_the_driver_links_no_cubin_that_is_newer_than_itself(check):
    binary = library("sm_75", relocatable=module("sm_75 sm_90", codec="zstd"), linked=[0])
    refused = check(binary, "--gpu", "9.0", "--driver", "570")
    assert (refused.verdicts, refused.codes) == ([("fails", 209)], ["driver-too-old"])
    assert "zstd" not in refused.out and "in the device link too" in refused.findings[0]["fixes"][-1]["text"]
    assert check(binary, "--gpu", "9.0", "--driver", "575").verdicts == [("jit", 0)]
    assert check(binary, "--gpu", "9.0").json["results"][0]["least_driver"] == "575.51.03"
    assert check(binary, "--gpu", "7.5", "--driver", "525").verdicts == [("native", 0)]


def test_the_ptx_of_the_inputs_is_shown(check):
    binary = library("sm_120", relocatable=module("sm_120 compute_120"), linked=[0])
    [finding] = check(binary, "--gpu", "9.0").findings
    assert finding["evidence"][0]["text"].endswith("holds sm_120, and PTX for compute_120")


def test_the_device_runtime_does_not_make_a_program_run_in_part(check):
    inputs = module("sm_75") + module("sm_75 sm_80 sm_90 compute_90", kernels=["memset32"])
    outcome = check(library("sm_75", relocatable=inputs, linked=[0]), "--gpu", "9.0")
    assert (outcome.verdicts, outcome.codes) == ([("fails", 500)], ["gpu-too-new"])


def test_functions_that_a_new_link_would_lack_leave_it_unknown(check):
    binary = library("sm_70", relocatable=OLD + module("sm_70", kernels=()), linked=[0])
    assert check(binary, "--gpu", "9.0").verdicts == [("unknown", 0)]
    assert check(binary, "--gpu", "7.0").verdicts == [("native", 0)]


def test_an_input_for_one_architecture_is_deliberate(check):
    inputs = module("sm_90 sm_100") * 2 + module("sm_100a")
    outcome = check(library("sm_90 sm_100", relocatable=inputs, linked=[0]), "--gpu", "9.0")
    assert (outcome.verdicts, outcome.codes) == ([("native", 0)], ["specialised-code"])


def test_each_of_two_links_serves_its_own_inputs(check):
    binary = library("sm_80", "sm_86", relocatable=module("sm_80") + module("sm_86"), linked=[0, 1])
    assert check(binary, "--gpu", "8.9").verdicts == [("native", 0)]
    assert check(binary, "--gpu", "8.0").verdicts == [("partial", 500)]
