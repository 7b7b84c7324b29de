"""All that a file gives away, with its compression undone."""

import base64
import gzip
import re
import zlib
from pathlib import Path

from file_format import FILE_MAGIC, read_chunks


def plain_bytes(path: Path) -> bytes:
    content = path.read_bytes()
    if content.startswith(FILE_MAGIC):
        return b"".join(data for _, records in read_chunks(content) for _, data in records)
    if content.startswith(b"\x1f\x8b"):
        return gzip.decompress(content)
    sections = re.findall(rb'id="section-[a-z-]+">([^<]*)', content)
    return content + b"".join(zlib.decompress(base64.b64decode(each)) for each in sections)
