"""The frame around everything that the daemon keeps in its own topics: checksum, version, MessagePack."""

import zlib
from typing import Any

import msgspec

from monitor.errors import UserError

VERSION = 1


class Damaged(Exception):
    pass


def pack(item: msgspec.Struct) -> bytes:
    body = bytes([VERSION]) + msgspec.msgpack.encode(item)
    return zlib.crc32(body).to_bytes(4) + body


def unpack(data: bytes, kind: Any) -> Any:
    body = memoryview(data)[4:]
    if not body or zlib.crc32(body).to_bytes(4) != data[:4]:
        raise Damaged("its checksum is wrong")
    if body[0] > VERSION:
        raise UserError(
            "This group's topics were written by a later version of ratiowatch. Upgrade to use them."
        )
    try:
        return msgspec.msgpack.decode(body[1:], type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise Damaged(str(error)) from None
