"""Bytes out of plain, compressed and archived files, and arrays out of bytes, within a limit."""

import bz2
import gzip
import io
import lzma
import math
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from tokenize import TokenError
from typing import Any

import numpy as np

from bornbench.errors import InputError

MAX_BYTES = 2**30
NPY = np.lib.format.MAGIC_PREFIX
ZIP = b"PK\x03\x04"
# zipfile raises RuntimeError for a password or an unknown method.
UNREADABLE = OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile

Layouts = dict[str, tuple[tuple[int, ...], np.dtype]]  # shape and type, by name

_TRUSTED_BYTES = 2**27
_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


def require_bytes(size: int) -> None:
    """Refuse what is too large to unpack."""
    if size > MAX_BYTES:
        limit = f"{MAX_BYTES / 2**30:g} GiB"
        raise InputError(f"it is over the limit of {limit}, unpacked. Give a smaller file.")


def is_compressed(path: Path) -> bool:
    """By its suffix."""
    return path.suffix.lower() in _OPENERS


def read_bytes(path: Path) -> bytes:
    """The contents, unpacked if the file is compressed."""
    require_bytes(path.stat().st_size)
    if not is_compressed(path):
        return path.read_bytes()
    with _OPENERS[path.suffix.lower()](path) as stream:
        content: bytes = stream.read(_TRUSTED_BYTES)
        if len(content) < _TRUSTED_BYTES:
            return content
        # A stream does not state its size, so a long one is measured before it is kept.
        require_bytes(stream.seek(MAX_BYTES + 1))
        stream.seek(len(content))
        content += stream.read()
        return content


def read_start(path: Path, size: int) -> bytes:
    """The first bytes of what `read_bytes` gives."""
    with _OPENERS.get(path.suffix.lower(), open)(path, "rb") as stream:
        return stream.read(size)


def with_plain_signs(text: bytes) -> bytes:
    """With ASCII for the minus signs and no-break spaces of word processors."""
    return text.replace("\N{MINUS SIGN}".encode(), b"-").replace("\xa0".encode(), b" ")


def archived_files(archive: zipfile.ZipFile) -> dict[str, zipfile.ZipInfo]:
    """By name, without .npy. Folders and macOS's hidden files are left out."""
    # zipfile unpacks the other methods with no bound on memory.
    if {each.compress_type for each in archive.infolist()} - {
        zipfile.ZIP_STORED,
        zipfile.ZIP_DEFLATED,
    }:
        raise InputError("it is not zipped with the usual method, deflate. Unpack it first.")
    return {
        each.filename.removesuffix(".npy"): each
        for each in archive.infolist()
        if not each.is_dir() and not PurePosixPath(each.filename).name.startswith(".")
    }


def read_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    """One file of an archive."""
    require_bytes(member.file_size)
    with archive.open(member) as stream:
        return stream.read(member.file_size + 1)  # bounded, since the stated size may be false


def array_layout(stream: Any) -> tuple[tuple[int, ...], bool, np.dtype]:
    """The shape, whether the order is Fortran's, and the type, from the head of a .npy file."""
    try:
        if np.lib.format.read_magic(stream) == (1, 0):
            return np.lib.format.read_array_header_1_0(stream)
        return np.lib.format.read_array_header_2_0(stream)
    except (ValueError, SyntaxError, TokenError):
        raise InputError("its .npy header is damaged. Save it again with numpy.save.") from None


def archived_layouts(archive: zipfile.ZipFile) -> Layouts:
    """Of each array in an .npz, without reading any."""
    layouts = {}
    for name, file in archived_files(archive).items():
        if file.filename.endswith(".npy"):
            with archive.open(file) as stream:
                shape, _, dtype = array_layout(stream)
            layouts[name] = shape, dtype
    return layouts


def read_array(content: bytes) -> np.ndarray:
    """A view of the bytes, so a false shape allocates nothing."""
    stream = io.BytesIO(content)
    shape, fortran, dtype = array_layout(stream)
    if dtype.kind not in "biufSU" or not dtype.itemsize:
        raise InputError(
            f"an array of {dtype} is not read, and nothing is unpickled. Save plain numbers."
        )
    size = math.prod(shape)
    if min(shape, default=0) < 0 or stream.tell() + size * dtype.itemsize != len(content):
        raise InputError(f"it is not the length of one array of shape {shape}. Save it again.")
    flat = np.frombuffer(content, dtype, size, stream.tell())
    return flat.reshape(shape, order="F" if fortran else "C")
