"""`cuwhy patch` on much code: a list of kernels, going on after a kill, and the progress bar."""

import os
import pty
import subprocess

import hosts
import pytest
import translation
from fix_bench import HEADER, MODEST, spy_on_ptxas, tool

GPU = "--gpu", "9.0"
MODULES = [["first", "second", "third"], ["fourth", "fifth"], ["sixth"]]
KERNEL = """.visible .entry {0}(.param .u64 out) {{
.reg .b64 a; .reg .b32 v;
ld.param.u64 a, [out]; ld.global.u32 v, [counter_{1}]; st.global.u32 [a], v; ret; }}
"""


@pytest.fixture(scope="module")
def containers(tmp_path_factory):
    """One with machine code for sm_75 for each of MODULES, and then one with PTX for a newer GPU."""
    folder, made = tmp_path_factory.mktemp("modules"), []
    for number, names in enumerate(MODULES):
        text = f".visible .global .u32 counter_{number};\n" + "".join(KERNEL.format(n, number) for n in names)
        (folder / "in.ptx").write_text(HEADER.format("9.0", "sm_75") + text)
        tool("ptxas", "-arch=sm_75", "in.ptx", "-o", "in.cubin", cwd=folder)
        tool("fatbinary", "-64", "--create=c", "--image3=kind=elf,sm=75,file=in.cubin", cwd=folder)
        made.append((folder / "c").read_bytes())
    (folder / "in.ptx").write_text(HEADER.format("9.0", "sm_100") + MODEST)
    tool("fatbinary", "-64", "--create=c", "--image3=kind=ptx,sm=100,file=in.ptx", cwd=folder)
    return [*made, (folder / "c").read_bytes()]


@pytest.fixture
def patch(cuwhy, containers, tmp_path):
    """Patches a.so into b.so, with a cache of the test's own. `names` is the content of a list of kernels."""
    hosts.library(tmp_path / "a.so", *containers[:-1])

    def run(*arguments, names=None, status=0, **variables):
        if names is not None:
            (tmp_path / "used").write_bytes(names)
            arguments += "--kernels", "used"
        variables = {"XDG_CACHE_HOME": str(tmp_path / "cache")} | variables
        outcome = cuwhy("patch", "a.so", "-o", "b.so", "--json", *arguments, cwd=tmp_path, env=variables)
        assert outcome.status == status, outcome.out + outcome.err
        return outcome

    return run


@pytest.fixture
def counted(tmp_path):
    """The PATH of a ptxas that kills cuwhy at the call that KILL_AT names."""
    return spy_on_ptxas(
        tmp_path, f'[ "$(wc -l <{tmp_path}/compilations)" != "$KILL_AT" ] || kill -KILL $PPID'
    )


def calls(folder):
    count = len((folder / "compilations").read_text())
    (folder / "compilations").write_text("")
    return count


def new_code(path):
    return [hosts.entries(container)[-1].content for container in hosts.containers_of(path)]


def kernels_in(code):
    return [name for names in MODULES for name in names if name.encode() in code]


def test_only_listed_kernels_are_translated_and_every_module_keeps_its_variables(patch, tmp_path):
    patch(*GPU, names=b"second\nsixth\nof_another_library\n", status=1)
    assert hosts.targets_of(tmp_path / "b.so") == ["sm_75 sm_90"] * 3
    assert [kernels_in(code) for code in new_code(tmp_path / "b.so")] == [["second"], [], ["sixth"]]
    assert all(b"counter_%d" % number in code for number, code in enumerate(new_code(tmp_path / "b.so")))


def test_the_finding_the_record_and_check_count_what_the_list_left_out(patch, cuwhy, tmp_path):
    dry = patch(*GPU, "--dry-run", names=b"second\nsixth\n", status=1)
    assert not (tmp_path / "cache").exists()
    for outcome in dry, patch(*GPU, names=b"second\nsixth\n", status=1):
        assert outcome.errors == ["repaired"] and "without 4 kernels whose launch fails" in outcome.out
        assert "used names 2 of the 6 kernels" in outcome.out
    [record] = cuwhy("inspect", tmp_path / "b.so", "--json").json["files"][0]["patches"]
    assert (record["format"], record["left_out"], record["unlisted"]) == (1, 4, 4)
    assert "4 kernels left out, 4 by --kernels" in cuwhy("inspect", tmp_path / "b.so").out
    later = cuwhy("check", tmp_path / "b.so", *GPU, "--json")
    assert later.codes == ["repaired"] and "--kernels` lacked 4 of them" in later.out


def test_ptx_that_serves_two_gpus_lacks_the_kernels_on_both(patch):
    outcome = patch("--gpu", "8.0,8.6", "--dry-run", names=b"second\n", status=1)
    assert all(f"names 1 of the 6 kernels to translate for sm_{sm}" in outcome.out for sm in (80, 86))


@pytest.mark.parametrize(("gpu", "waits"), [("8.6", False), ("9.0", True), ("12.0", True)])
def test_translated_kernels_wait_where_a_launch_may_start_early(patch, tmp_path, gpu, waits):
    patch("--gpu", gpu)
    (tmp_path / "new.cubin").write_bytes(new_code(tmp_path / "b.so")[2])
    listing = translation.output("nvdisasm", tmp_path / "new.cubin").stdout
    assert ("ACQBULK" in listing) == waits


def test_a_list_of_all_kernels_changes_nothing(patch, tmp_path):
    patch(*GPU)
    whole = (tmp_path / "b.so").read_bytes()
    patch(*GPU, "--force", names="\n".join(sum(MODULES, [])).encode())
    assert (tmp_path / "b.so").read_bytes() == whole


def test_ptx_is_compiled_whole_whatever_the_list(patch, containers, tmp_path):
    hosts.library(tmp_path / "a.so", containers[-1])
    patch(*GPU, names=b"another\n")
    assert b".text.modest" in new_code(tmp_path / "b.so")[0]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_list_may_come_from_any_editor(patch, encoding):
    names = "first\r\n\r\n  fifth \r\nfirst".encode(encoding)
    assert "names 2 of the 6" in patch(*GPU, "--dry-run", names=names, status=1).out


@pytest.mark.parametrize(
    ("names", "words"),
    [
        (b"\n \n", "used: it names no kernel"),
        (b"first\nsecond(int*)\n", 'used:2: "second(int*)" is not the mangled name'),
        (b"first\0second", "used:1: "),
        (b"\x7fELF\x02\x01", "used:1: "),
        (b"seventh\n", "used: it names none of the kernels"),
    ],
)
def test_a_list_that_is_of_no_use_is_an_error(patch, tmp_path, names, words):
    assert words in patch(*GPU, names=names, status=2).err
    assert not (tmp_path / "b.so").exists()


def test_a_missing_list_is_an_error(patch):
    assert "--kernels absent: " in patch(*GPU, "--kernels", "absent", status=2).err


def test_a_longer_list_compiles_only_the_modules_that_it_adds_to(patch, counted, tmp_path):
    patch(*GPU, names=b"first\n", status=1, PATH=counted)
    assert calls(tmp_path) == 3
    patch(*GPU, "--force", names=b"first\nfifth\n", status=1, PATH=counted)
    assert calls(tmp_path) == 1
    assert [kernels_in(code) for code in new_code(tmp_path / "b.so")] == [["first"], ["fifth"], []]


def test_after_a_kill_finished_modules_are_not_compiled_again(patch, counted, tmp_path):
    processors = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(processors)])
    try:
        patch(*GPU, status=-9, PATH=counted, KILL_AT="3")
    finally:
        os.sched_setaffinity(0, processors)
    assert calls(tmp_path) == 3 and not (tmp_path / "b.so").exists()
    patch(*GPU, PATH=counted)
    resumed = (tmp_path / "b.so").read_bytes()
    assert calls(tmp_path) == 1
    # A cache that cannot be made costs only the time.
    patch(*GPU, "--force", PATH=counted, XDG_CACHE_HOME=str(tmp_path / "a.so"))
    assert calls(tmp_path) == 3 and (tmp_path / "b.so").read_bytes() == resumed


def test_modules_take_turns_when_memory_is_short(program, containers, tmp_path):
    """The command sees a /proc/meminfo of its own, in which 1 KiB is free."""
    private = [
        "unshare",
        "--map-root-user",
        "--mount",
        "sh",
        "-c",
        'mount --bind meminfo /proc/meminfo && exec "$@"',
        "-",
    ]
    (tmp_path / "meminfo").write_text("MemAvailable: 1 kB\n")
    if subprocess.run([*private, "true"], cwd=tmp_path).returncode:
        pytest.skip("this user can make no mount namespace")
    hosts.library(tmp_path / "a.so", *containers[:-1])
    path = spy_on_ptxas(tmp_path, f"echo start >>{tmp_path}/turns; sleep 0.2; echo end >>{tmp_path}/turns")
    variables = os.environ | {"PATH": path, "XDG_CACHE_HOME": str(tmp_path / "cache")}
    subprocess.run(
        [*private, program, "patch", "a.so", "-o", "b.so", *GPU], cwd=tmp_path, env=variables, check=True
    )
    assert (tmp_path / "turns").read_text().split() == ["start", "end"] * len(MODULES)


def test_a_terminal_shows_a_bar_that_is_erased(program, containers, tmp_path):
    ours, theirs = pty.openpty()
    command = [program, "patch", hosts.library(tmp_path / "a.so", *containers), "-o", tmp_path / "b.so", *GPU]
    subprocess.run(command, stderr=theirs, env=os.environ | {"TERM": "xterm"}, check=True)
    shown = os.read(ours, 1 << 16)
    os.close(ours)
    os.close(theirs)
    assert b"\r[" + b" " * 30 + b"] 1 files, 0 of " in shown and shown.endswith(b"\r\x1b[K")
