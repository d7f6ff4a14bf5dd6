"""The files that commands write. One never replaces an input, or a file that is not an earlier output of its kind."""

import os
import re
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

from duskloc.errors import DusklocError

Kind = Callable[[BinaryIO], bool]  # whether a file's content is an earlier output

_END_BYTES = 2**16
_STANDARD_OUTPUT = 1


def marked(pattern: bytes) -> Kind:
    """Files that have this regular expression near their start or their end."""

    def recognize(file: BinaryIO) -> bool:
        start = file.read(_END_BYTES)
        file.seek(max(file.seek(0, os.SEEK_END) - _END_BYTES, len(start)))
        return re.search(pattern, start + file.read(), re.DOTALL) is not None

    return recognize


def is_poses(file: BinaryIO) -> bool:
    """A TUM file has no room for a mark, so ours are told by their form: no comment, and nine decimals throughout."""
    form = re.compile(rb"(-?\d+\.\d{9} ){7}-?\d+\.\d{9}\n")
    return all(map(form.fullmatch, iter(partial(file.readline, _END_BYTES), b"")))


class Inputs:
    """The files that a command reads, by whatever name or link they are reached."""

    def __init__(self, paths: Iterable[Path | None] = ()) -> None:
        self._files = {_identity(path) for path in paths if path} - {None}

    def __contains__(self, path: Path) -> bool:
        return _identity(path) in self._files


class Output:
    """Make it before the work: a path that must not or cannot be written is refused at once."""

    def __init__(self, path: Path, kind: Kind, inputs: Inputs | None = None) -> None:
        self.path, self._kind, self._inputs = path, kind, inputs or Inputs()
        self._check()

    def write(self, content: bytes | str) -> None:
        write_together({self: content})

    @contextmanager
    def draft(self) -> Iterator[Path]:
        """A path of the same name to write to. The file takes the output's place once the block has succeeded."""
        target, is_stream = Path(os.path.realpath(self.path)), self._is_stream()
        try:
            if not is_stream:
                target.parent.mkdir(parents=True, exist_ok=True)
            with TemporaryDirectory(prefix=".duskloc-", dir=None if is_stream else target.parent) as folder:
                yield (draft := Path(folder, self.path.name))
                self._check()  # the work may have taken hours
                with draft.open("rb") as file:
                    if is_stream:
                        with self.path.open("ab") as stream:
                            shutil.copyfileobj(file, stream)
                        return
                    os.fsync(file.fileno())
                with suppress(OSError):  # there may be no old file, and FAT has no modes
                    shutil.copymode(target, draft)
                draft.replace(target)
        except BrokenPipeError:
            raise
        except OSError as error:
            raise DusklocError(f"cannot write {self.path}: {error.strerror or error}") from error

    def _check(self) -> None:
        path = self.path
        if path in self._inputs and path.is_file():
            raise DusklocError(f"{path} is one of this command's inputs, so it is left alone; choose another name")
        if self._is_stream():
            return
        if path.exists():
            if not path.is_file():
                raise DusklocError(f"{path} is not a file; choose another name")
            with path.open("rb") as file:
                if path.stat().st_size and not self._kind(file):
                    raise DusklocError(
                        f"{path} exists and is not an earlier output of this command, so it is left alone; "
                        "choose another name, or remove it"
                    )
            if not os.access(path, os.W_OK):
                raise DusklocError(f"cannot write {path}: it is read-only")
        folder = next(parent for parent in Path(os.path.realpath(path)).parents if parent.exists())
        if not (folder.is_dir() and os.access(folder, os.W_OK)):
            raise DusklocError(f"cannot write {path}: {folder} is not a folder that can be written in")

    def _is_stream(self) -> bool:
        """Such as /dev/stdout, also where the shell has sent that to a file."""
        is_standard_output = self.path.is_symlink() and _identity(self.path) == _identity(_STANDARD_OUTPUT)
        return self.path.is_char_device() or self.path.is_fifo() or is_standard_output


def write_together(contents: Mapping[Output, bytes | str]) -> None:
    """No old file is replaced until all the new ones are whole."""
    with ExitStack() as drafts:
        for output, content in contents.items():
            drafts.enter_context(output.draft()).write_bytes(content.encode() if isinstance(content, str) else content)


def _identity(file: Path | int) -> tuple[int, int] | None:
    try:
        status = os.stat(file)  # noqa: PTH116, as it may be a descriptor
    except OSError:
        return None
    return status.st_dev, status.st_ino
