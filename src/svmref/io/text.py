"""Between files and text."""

import bz2
import codecs
import gzip
import lzma
import os
import shutil
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from io import BytesIO, TextIOWrapper
from pathlib import Path
from typing import IO, Any

from svmref import checks
from svmref.errors import InputError

type FilePath = str | os.PathLike[str]

_OPENERS: dict[str, Callable[..., IO[Any]]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_CHUNK = 2**20


def file_error(path: FilePath, cause: str, line: int | None = None) -> InputError:
    """Return the error that names a file, the line if it is known, and the cause."""
    return InputError(f"{path}{'' if line is None else f', line {line}'}: {cause}")


@contextmanager
def open_text(path: FilePath, encoding: str = "utf-8") -> Iterator[IO[str]]:
    r"""Open a file's text, decompressed, with no byte-order mark and ``\n`` for line ends.

    The file has been checked to be text of a size that can be read, and can be read again.
    """
    try:
        " ".encode(encoding)
    except LookupError:
        raise InputError(f"There is no text encoding called {encoding!r}.") from None
    codec = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
    try:
        with _OPENERS.get(Path(path).suffix.lower(), open)(path, "rb") as opened:
            file = opened if opened.seekable() else BytesIO(opened.read())
            text = TextIOWrapper(file, codec)
            _require_text(path, file, encoding)
            text.seek(0)
            yield text
    except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
        raise file_error(path, f"{getattr(error, 'strerror', None) or error}.") from None


def _require_text(path: FilePath, file: IO[bytes], encoding: str) -> None:
    try:
        for chunk in codecs.iterdecode(iter(partial(file.read, _CHUNK), b""), encoding):
            if "\0" in chunk:
                raise file_error(path, "this is not a text file. Save it as UTF-8 text.")
            # The size on disk does not bound the text's.
            checks.require_memory(8.0 * file.tell(), f"Reading {path}", "Use fewer rows.")
    except UnicodeError as error:
        place = file.tell() - len(getattr(error, "object", b"")) + getattr(error, "start", 0)
        file.seek(0)
        line = file.read(place).count(b"\n") + 1
        cause = f"this is not {encoding} text. Save it as UTF-8, or name its encoding."
        raise file_error(path, cause, line) from None


def read_text(path: FilePath, encoding: str = "utf-8") -> str:
    """Return all of a file's text, as :func:`open_text` gives it."""
    with open_text(path, encoding) as text:
        return text.read()


def _descriptor(path: FilePath) -> int | None:
    """The open descriptor that a path such as /dev/stdout or /dev/fd/3 stands for, if any."""
    name = Path(path).name
    for descriptor in [int(name)] if name.isdecimal() else (1, 2):
        with suppress(OSError, OverflowError):
            if os.path.samestat(os.stat(path), os.fstat(descriptor)):
                return descriptor
    return None


def write_atomically(path: FilePath, content: str | bytes) -> None:
    """Replace a file's content in one step, so that a failure leaves what was there."""
    data = content.encode() if isinstance(content, str) else content
    try:
        if (descriptor := _descriptor(path)) is not None:  # the shell chose between > and >>
            with open(descriptor, "wb", closefd=False) as stream:
                stream.write(data)
            return
        if Path(path).exists() and not Path(path).is_file():  # a pipe or a device is not replaced
            Path(path).write_bytes(data)
            return
        target = Path(os.path.realpath(path))  # a symbolic link stays one
        with tempfile.TemporaryDirectory(prefix=".svmref-", dir=target.parent) as folder:
            draft = Path(folder, target.name)
            with draft.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
    except OSError as error:
        raise file_error(path, f"cannot write: {error.strerror}.") from None
