"""A reader of recordings that follows the documented format, and shares no code with Scorch."""

import ctypes
import struct
import zlib

ZSTD = ctypes.CDLL("libzstd.so.1")
FILE_MAGIC, CHUNK_MAGIC = b"\x89SCORCH\n", b"\xf5SCK"


class Fields:
    def __init__(self, data):
        self.data, self.at = data, 0

    def left(self):
        return len(self.data) - self.at

    def take(self, size):
        assert size <= self.left()
        self.at += size
        return self.data[self.at - size:self.at]

    def number(self):
        value = shift = 0
        while (byte := self.take(1)[0]) & 128:
            value |= (byte & 127) << shift
            shift += 7
        return value | byte << shift

    def blob(self):
        return self.take(self.number())

    def text(self):
        return self.take(self.data.index(0, self.at) + 1 - self.at)[:-1]

    def read(self, layout):
        """In a layout, n is a number, b a blob and z text that ends in NUL; an integer is so many
        bytes, and a list is a count and that many of what it holds."""
        if isinstance(layout, str):
            return [{"n": self.number, "b": self.blob, "z": self.text}[kind]() for kind in layout]
        if isinstance(layout, int):
            return [self.take(layout)]
        if isinstance(layout, list):
            return [[self.read(tuple(layout)) for _ in range(self.number())]]
        if isinstance(layout, tuple):
            return [value for part in layout for value in self.read(part)]
        return [layout(self)]

    def read_all(self, layout):
        items = []
        while self.left():
            items.append(self.read(layout))
        return items


def registers(fields):
    return fields.read("n" * bin(fields.number()).count("1"))


def optional_blob(fields):
    return fields.blob() if fields.left() else b""


ACCESS = "n" * 12 + "z"
NAMES = (["z"], "nnn", ["nnnnnnn"], ["nn", ["nnn"]], ["nnnn"], optional_blob, optional_blob)
LAYOUTS = {
    1: "bbbbbnnnbnnnn",
    2: "nbnnnnnn",
    3: "nnnbb",
    4: "nnnb",
    5: ("nnnb", ["nnnn"], "bbb"),
    6: "nb",
    7: "nnnbbbnnbn",
    8: "nnbbb",
    9: "nnbb",
    10: ("nnbbbbbb", optional_blob, optional_blob, optional_blob),
    11: (["b"], "n" * 17),
    12: "bbb",
    13: "nn",
    14: ("nnnnnnn", registers, ["nnnn"], "b"),
    15: "nb",
    16: lambda fields: fields.read_all(("nnnnn", [ACCESS])),
    17: "nn",
    18: "nnnnb",
    19: ("nnbbbbbbb", optional_blob, optional_blob),
    20: "nnnbnnnn",
    21: ("n", ["n"], ["n"]),
    22: lambda fields: fields.read_all(("nnnnnnn", ["n" + ACCESS])),
    32: ("n", NAMES),
    33: ("nnbnnnbnn", ["nn"], ["nn"], ["n", 16]),
    34: ("nzn", 8, ["nz"], optional_blob),
    35: lambda fields: fields.read_all(("nnnn", ["nnn"])),
    41: "nb",
    42: "nb",
}


def data_labels(access_count):
    def strings(fields):
        return fields.read("z" * (fields.number() - 1))

    return (8, strings, "nnnnnnn" * access_count, ["nnnnn"])


def decode(layout, payload):
    fields = Fields(payload)
    values = fields.read(layout)
    assert not fields.left()
    return values


def column(blob):
    return [number for number, in Fields(blob).read_all("n")]


def steps(blob):
    value = 0
    for number in column(blob):
        value += -(number + 1) // 2 if number & 1 else number // 2
        yield value % 2**64


def rising_ids(blob):
    highest = 0
    for number in column(blob):
        highest += number // 2 if number & 1 else 0
        yield highest if number & 1 else number // 2


def checked(header):
    return header + struct.pack("<I", zlib.crc32(header))


def zstd(name, room, data, *more):
    out = ctypes.create_string_buffer(room)
    size = getattr(ZSTD, name)(out, ctypes.c_size_t(room), data, ctypes.c_size_t(len(data)), *more)
    assert size >= 0
    return out.raw[:size]


def read_chunks(content):
    """Each as its kind, and its records as pairs of a kind and a payload."""
    file, chunks = Fields(content), []
    assert file.take(16) in [checked(FILE_MAGIC + struct.pack("<I", version)) for version in (1, 2)]
    while file.left():
        header = file.take(20)
        assert header == checked(CHUNK_MAGIC + header[4:16])
        kind, stored_size, size = struct.unpack("<III", header[4:16])
        stored = file.take(stored_size)
        frame = stored[:ZSTD.ZSTD_findFrameCompressedSize(stored, ctypes.c_size_t(stored_size))]
        chunks.append((kind, Fields(zstd("ZSTD_decompress", size, frame)).read_all("nb")))
    return chunks


def leb128(number):
    return bytes([number & 127 | 128]) + leb128(number >> 7) if number > 127 else bytes([number])


def write_chunks(chunks, version=1):
    content = checked(FILE_MAGIC + struct.pack("<I", version))
    for kind, records in chunks:
        plain = b"".join(leb128(number) + leb128(len(data)) + data for number, data in records)
        stored = zstd("ZSTD_compress", 2 * len(plain) + 512, plain, 1)
        content += checked(CHUNK_MAGIC + struct.pack("<III", kind, len(stored), len(plain)))
        content += stored
    return content
