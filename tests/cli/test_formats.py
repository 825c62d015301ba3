"""Every kind of file is told by its content, and damage never passes for a fit."""

import random

import forge
import pytest
from forge import coff_object, cubin, dll, library, module, object_file, ptx, static_archive

CODE = module("sm_70 compute_70", kernels=["_Z5scalePff"])
KINDS = {
    "library": library(CODE),
    "aarch64": library(CODE, machine=183),
    "program": library(CODE, kind=2),
    "object": object_file(CODE),
    "archive": static_archive({"a.o": object_file(CODE)}),
    "dll": dll(CODE),
    "coff": coff_object(CODE),
    "lib": static_archive({"a.obj": coff_object(CODE)}),
    "fatbin": CODE,
    "cubin": cubin(70, ["_Z5scalePff"]),
    "ptx": ptx("70", ["_Z5scalePff"]),
}


@pytest.fixture
def inspect(cuwhy, tmp_path):
    def run(data):
        (tmp_path / "unnamed").write_bytes(data)
        return cuwhy("inspect", "--kernels", "--json", tmp_path / "unnamed").json["files"][0]

    return run


@pytest.mark.parametrize("kind", KINDS)
def test_reads_each_kind(check, inspect, kind):
    assert check(KINDS[kind], "--gpu", "7.0", name="unnamed").status == 0
    assert check(KINDS[kind], "--gpu", "6.1", name="unnamed").errors == ["gpu-too-old"]
    found = inspect(KINDS[kind])
    assert (found["modules"][0]["kernels"], found["toolkit"]) == (["scale(float*, float)"], "12.9")


@pytest.mark.parametrize("codec", ["lz4", "zstd", "zlib"])
@pytest.mark.parametrize("target", ["sm_80", "sm_120", "compute_80"])
def test_unpacks_each_codec(inspect, codec, target):
    [found] = inspect(library(module(target, kernels=["a", "b"], codec=codec, filler=bytes(100_000))))[
        "modules"
    ]
    assert (found["kernels"], found["images"][0]["compression"]) == (["a", "b"], codec)


def test_finds_code_in_data_at_any_alignment(inspect):
    data = b"x" + module("sm_70") + b"odd" + cubin(80) + bytes(70_001) + ptx("90") + b"\0"
    found = inspect(library("sm_60", data=data))
    assert found["targets"] == ["sm_60", "sm_70", "sm_80", "compute_90"]
    assert [each["section"] for each in found["modules"]].count(".rodata") == 3


def test_a_chance_magic_number_is_no_container(inspect):
    assert inspect(library(data=b"\x50\xed\x55\xba\1\0\x10\0" + b"\x40" + bytes(200)))["targets"] == []


def test_ptx_comments_and_declarations_are_no_kernels(inspect):
    text = b"/* .entry a */\n" + ptx("80", ["real"]) + b"// .entry b\n.extern .entry c();\n"
    assert inspect(text)["modules"][0]["kernels"] == ["real"]


def test_the_runtime_is_named_by_a_dll(inspect):
    assert inspect(dll(CODE, imports=["KERNEL32.dll", "cudart64_102.dll"]))["runtime"] == "10.2"


@pytest.mark.parametrize(("copies", "runtime"), [(2, "12.8"), (1, None)])
def test_a_static_runtime_has_its_version_twice(inspect, copies, runtime):
    getter = b"\x48\x85\xff\x74\x0b\xc7\x07" + (12080).to_bytes(4, "little") + b"\x31\xc0\xc3"
    assert inspect(library(CODE, before=getter * copies)).get("runtime") == runtime


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("share", [0.3, 0.6, 0.9, 0.99])
def test_a_truncated_file_never_passes(check, kind, share):
    data = KINDS[kind]
    outcome = check(data[: min(int(len(data) * share), len(data) - 3)], "--gpu", "7.0")
    assert outcome.status in (2, 3)
    assert outcome.json["unread"]
    assert all(verdict == "unknown" for verdict, _ in outcome.verdicts)


def test_a_truncated_file_keeps_what_was_readable(cuwhy, tmp_path):
    whole = library("sm_70", module("sm_80", filler=bytes(5000)))
    forge.write(tmp_path, {"cut.so": whole[:-3000]})
    outcome = cuwhy("inspect", "--json", tmp_path / "cut.so")
    assert (outcome.status, outcome.json["files"][0]["targets"]) == (3, ["sm_70"])
    assert "truncated" in outcome.json["unread"][0]["reason"]


@pytest.mark.parametrize(
    ("offset", "size"), [(0, 4), (8, 8), (20, 4), (80, 24)], ids=["magic", "size", "entry", "payload"]
)
def test_damage_inside_is_reported(check, offset, size):
    code = module("sm_70", codec="zstd")
    damaged = code[:offset] + b"\xff" * size + code[offset + size :]
    outcome = check(library("sm_70", damaged), "--gpu", "7.0")
    assert (outcome.status, outcome.verdicts) == (3, [("unknown", 0)])


@pytest.mark.parametrize("data", [b"", b"just text\n", bytes(5000)], ids=["empty", "text", "zeros"])
def test_a_named_file_of_no_known_kind_is_refused(check, data):
    outcome = check(data, "--gpu", "7.0")
    assert (outcome.status, len(outcome.json["unread"])) == (2, 1)


def test_too_many_images_are_refused(check):
    entry = module("lto_70", kernels=())[16:80]
    entry = entry[:8] + bytes(8) + entry[16:]
    container = module("")[:8] + (64 * 250).to_bytes(8, "little") + entry * 250
    assert "limit" in check(container * 900, "--gpu", "7.0").json["unread"][0]["reason"]


@pytest.mark.parametrize("seed", range(4))
def test_seeded_damage_is_survived_and_accounted_for(cuwhy, tmp_path, seed):
    chance = random.Random(seed)
    samples = [
        *KINDS.values(),
        library("sm_70", "sm_70", relocatable=module("sm_70 compute_70") + module("sm_70"), linked=[1]),
        *(library(module("sm_70 compute_70", codec=codec)) for codec in ("lz4", "zstd", "zlib")),
    ]
    samples += [forge.zip_of({"a.so": KINDS["library"]}), forge.tar_of({"a.so": KINDS["dll"]}, "gz")]
    files = {}
    for index in range(400):
        data = bytearray(chance.choice(samples))
        for _ in range(chance.randint(1, 6)):
            at = chance.randrange(len(data))
            data[at : at + chance.choice([1, 4, 8])] = chance.choice(
                [b"\xff" * 8, bytes(4), chance.randbytes(1)]
            )
        files[f"{index}.zip"] = bytes(data)
    outcome = cuwhy("check", forge.write(tmp_path, files), "--gpu", "7.0,9.0", "--json")
    unread = {each["file"] for each in outcome.json["unread"]}
    assert outcome.status in (1, 3) and unread
    assert all(
        result["verdict"] == "unknown" for result in outcome.json["results"] if result["file"] in unread
    )
    assert cuwhy("inspect", "--kernels", tmp_path).status == 3
