"""Holds the decoder's reading of instructions against nvdisasm's."""

import math
import re
import struct
import subprocess
import tempfile

from translation import output

SCHEDULING = 105  # the bits from here on
NOP = 0x000FC000_00000000_00000000_00007918
BRANCHES = ("BRA", "BSSY", "CALL.REL", "RET.REL", "BRX", "LEPC", "WARPSYNC.COLLECTIVE")
FLOAT = r"[-+](?:INF|QNAN|SNAN)|-?\d+(?:\.\d+)?(?:e[-+]\d+)?"
# Where the two spell one thing differently, these make the texts alike.
SPELLINGS = [
    (r"\.reuse|\.SIGN|\+URZ|(?<=\[)U?RZ(\.\w+)?\+|U?PR, |(?<=^IMAD)\.(MOV|SHL|IADD)", ""),
    (r"\.ROW|\.COL\b|(?<=^RED)G|\.H0_NH1", ""),
    (r"\{([\d,]+)\}", lambda m: hex(sum(1 << int(each) for each in m[1].split(",")))),
    # We give the uniform datapath's operands without brackets, and their offset or descriptor as one more.
    (r"^(UTMA|UBLK).*", lambda m: re.sub(r", (0x\w+|desc.*)$|[][]", "", m[0])),
    (r"^(SYNCS.EXCH.* )\[(UR\d+)\+?(\w+)?\]", lambda m: f"{m[1]}{m[2]}, {m[3] or '0x0'}"),
    (r"desc\[UR\w+\]", ""),
    (r"\] \[", "]["),
    (r"(?<=\]\[)-0x\w+", lambda number: hex(int(number[0], 16) % 2**16)),
    (r"-0x\w+", lambda number: hex(int(number[0], 16) % 2**32)),
    (r"(\.\w+)\|", r"|\1"),
    (r"\.[BH](\d)\b", r".\1"),
    (r"\[U?RZ(\.\w+)?\]", "[0x0]"),
    (r"SR\w*(\.[XYZ])?", "SR"),
    (r"SB(?=\d)", "0x"),
    (r"^(F2FP\S*)\.F32", r"\1"),
    (r"^(F2FP\S*)\.F16", r"\1"),
    (r"^(F2FP.*(?:UNPACK_B|MERGE_C) .*)\.1$", r"\1"),
    # Operands that nvdisasm leaves out.
    (r"^(VOTE\S+) U?RZ,", r"\1"),
    (r"^(BAR.(SYNC|ARV).*), !?P.$", r"\1"),
    (r"^(BAR\S+ \w+), 0x0\b", r"\1"),
    (r"^(U?LEA(?:\.X|\S*SX32)? \w+,(?: U?P.,)?(?: (?!U?P)\S+,){2}) U?R\w+,(?= 0x)", r"\1"),
    (r"^(DEPBAR.*, .*), 0x0$", r"\1"),
    (r"^(RET.ABS.*) 0x0$", r"\1"),
    # Textures: the handle, the dimensions and the channels come in another order.
    (r"^(T(?:EX|LD).* [123]D)$", r"\1, 0xf"),
    (r"^(T(?:EX|LD).*) (UR\d+), 0x0,", r"\1 0x0, \2,"),
    (r"^(T(?:EX|LD).*) 0x0, (\w+), ([123])D, (\w+)$", lambda m: f"{m[1]} {int(m[3]) - 1:#x}, {m[4]}, {m[2]}"),
    (r"^(T(?:EX|LD).*) ([123])D,", lambda m: f"{m[1]} {int(m[2]) - 1:#x},"),
    (r"^(T(?:EX|LD)\S+(?: \w+,){3}) RZ,", r"\1"),
]


def nvdisasm(words, sm):
    """The text of each, or None if it is illegal. CUDA 13.2 lacks sm_70, whose code reads as sm_75's."""
    known = re.findall(r"'SM(\d+)'", output("nvdisasm", "--help").stdout)
    with tempfile.NamedTemporaryFile() as raw:
        raw.write(b"".join(word.to_bytes(16, "little") for word in words))
        raw.flush()
        command = ["nvdisasm", "-ndf", "-b", f"SM{sm if str(sm) in known else 75}", raw.name]
        done = subprocess.run(command, capture_output=True, text=True)
    illegal = {int(place, 16) // 16 for place in re.findall(r"at address (\w+)", done.stderr)}
    assert illegal or not done.returncode, done.stderr
    if illegal:
        texts = nvdisasm([NOP if number in illegal else word for number, word in enumerate(words)], sm)
        return [None if number in illegal else text for number, text in enumerate(texts)]
    return re.findall(r"^\s*/\*[0-9a-f]+\*/\s+(.*?)\s*;", done.stdout, re.M)


def parts(text, offset):
    """The guard and opcode, the set of modifiers, and the operands, with branch targets as distances."""
    guard, text = re.fullmatch(r"(@\S+ )?(.*)", text).groups()
    for pattern, replacement in SPELLINGS:
        text = re.sub(pattern, replacement, text)
    name, *operands = text.replace(",", " ").split()
    if name.startswith(BRANCHES) and operands[-1].startswith("0x"):
        operands[-1] = hex((int(operands[-1], 16) - offset) % 2**32)
    return (guard, name.split(".")[0]), name.split(".")[1:], operands


def is_float(text, bits, width):
    """Whether nvdisasm's text stands for these bits. For a double they are its upper half."""
    code = {16: "e", 32: "f", 64: "d"}[width]
    [value] = struct.unpack(code, (bits << max(width - 32, 0)).to_bytes(width // 8, "little"))
    if "NAN" in text:
        return math.isnan(value) and (text[0] == "-") == bool(bits >> min(width, 32) - 1)
    return struct.pack("d", float(text)) == struct.pack("d", value)


def same_operands(ours, theirs, name):
    """We give a float, or a pair of halves, as its bits."""
    theirs = list(theirs)
    for operand in ours:
        other = theirs.pop(0) if theirs else "PT"  # it leaves out some at the end
        if operand.startswith("0x") and re.fullmatch(FLOAT, other):
            bits = int(operand, 16)
            if name[0] == "H" and "BF16" in name:
                same = is_float(other, bits & 0xFFFF0000, 32) and is_float(
                    theirs.pop(0), bits << 16 & 0xFFFF0000, 32
                )
            elif name[0] == "H":
                same = is_float(other, bits >> 16, 16) and is_float(theirs.pop(0), bits & 0xFFFF, 16)
            else:
                same = any(is_float(other, bits, width) for width in (32, 64) + (16,) * (bits < 1 << 16))
        else:
            same = operand == other
        if not same:
            return False
    return theirs in ([], ["PT"], ["UPT"])


def disagreements(instructions, sm):
    """Pairs of texts that differ. Each distinct instruction that the decoder knows is compared once."""
    distinct = list({each.word % 2**SCHEDULING: each for each in instructions if each.form != "?"}.values())
    texts, found = nvdisasm([each.word for each in distinct], sm) if distinct else [], []
    for number, (instruction, text) in enumerate(zip(distinct, texts, strict=True)):
        if not text:
            found.append((instruction.text, None))
            continue
        place = -16 if "BRX" in text else 16 * number  # for that one it gives the distance
        ours, theirs = parts(instruction.text, instruction.offset), parts(text, place)
        name = ".".join([ours[0][1], *ours[1]])
        if (
            ours[0] != theirs[0]
            or sorted(ours[1]) != sorted(theirs[1])
            or not same_operands(ours[2], theirs[2], name)
        ):
            found.append((instruction.text, text))
    return found
