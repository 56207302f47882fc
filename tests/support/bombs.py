"""Small files that expand to a great deal, made without holding what they expand to."""

import struct
import zlib

from support.limits import MIB


def deflated(mebibytes, fill=b"\0"):
    """A deflate stream of so much of one byte."""
    packer = zlib.compressobj(wbits=-15)
    block = packer.compress(fill * MIB) + packer.flush(zlib.Z_FULL_FLUSH)
    return block * mebibytes + packer.flush()


def gzip_bomb(mebibytes):
    """Its checksum is wrong, which shows only at its end."""
    return b"\x1f\x8b\x08" + bytes(7) + deflated(mebibytes, b" ") + bytes(8)


def zip_bomb(paths, mebibytes, declared_bytes=None):
    """An archive whose entries all share one stream, and may lie about its size."""
    stream, first = deflated(mebibytes), paths[0].encode()

    def facts(path):
        size = declared_bytes or mebibytes * MIB
        return struct.pack(
            "<5H3I2H", 20, 0, zlib.DEFLATED, 0, 0, 0, len(stream), size, len(path), 0
        )

    entry = b"PK\3\4" + facts(first) + first + stream
    directory = b"".join(b"PK\1\2\24\0" + facts(p) + bytes(14) + p.encode() for p in paths)
    end = struct.pack("<4H2IH", 0, 0, len(paths), len(paths), len(directory), len(entry), 0)
    return entry + directory + b"PK\5\6" + end
