"""Finds the images in a library, by their headers alone."""

import struct

CONTAINER, PTX, CUBIN = b"\x50\xed\x55\xba\x01\x00\x10\x00", 1, 2
LZ4, ZSTD, ARCH_SPECIFIC = 0x2000, 0x8000, 0x100000


def modules(data):
    """Yields each container's entries but those for `a` targets, as a map from kind and architecture to the
    entry's offset."""
    at = data.find(CONTAINER)
    while at >= 0:
        at, end, entries = at + 16, at + 16 + struct.unpack_from("<Q", data, at + 8)[0], {}
        while at < end:
            kind, header, size, sm, flags = struct.unpack_from("<H2xIQ12xI8xQ", data, at)
            if not flags & ARCH_SPECIFIC:
                entries[kind, sm] = at
            at += header + size
        yield entries
        at = data.find(CONTAINER, end)
