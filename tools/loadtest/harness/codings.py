"""Compresses and decompresses in each content coding."""

from __future__ import annotations

import gzip
import subprocess
import zlib
from collections.abc import Callable
from functools import partial
from typing import NamedTuple


class Coding(NamedTuple):
    encode: Callable[[bytes], bytes]
    decode: Callable[[bytes], bytes]


def piped(command: str, data: bytes) -> bytes:
    return subprocess.run(command.split(), input=data, capture_output=True, check=True).stdout


CODINGS = {
    "identity": Coding(bytes, bytes),
    "gzip": Coding(gzip.compress, gzip.decompress),
    "deflate": Coding(zlib.compress, zlib.decompress),
    "br": Coding(partial(piped, "brotli -q 5 -w 22"), partial(piped, "brotli -d")),
    "zstd": Coding(partial(piped, "zstd"), partial(piped, "zstd -d")),
}
