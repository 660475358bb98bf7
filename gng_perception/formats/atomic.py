"""Writing a file so that it is either whole or not there."""

from __future__ import annotations

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

# Each scratch folder has a lock file beside it. The kernel releases the lock when its writer dies.
_PREFIX, _LOCK_SUFFIX = '.gng-partial-', '.lock'


@contextmanager
def replacing(path: str | Path) -> Iterator[Path]:
    """Yield a scratch path of the same name, which takes `path`'s place if the block succeeds.

    Scratch folders that killed writers left beside `path` are removed first.
    """
    target = Path(path).expanduser().resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    _remove_abandoned(target.parent)
    with _scratch_folder(target.parent) as folder:
        scratch = folder / target.name
        yield scratch
        descriptor = os.open(scratch, os.O_RDONLY)
        try:
            os.fsync(descriptor)  # or a power cut could keep the rename and lose the contents
        finally:
            os.close(descriptor)
        scratch.replace(target)


@contextmanager
def _scratch_folder(parent: Path) -> Iterator[Path]:
    while True:
        descriptor, name = tempfile.mkstemp(_LOCK_SUFFIX, _PREFIX, parent)
        lock = Path(name)
        with open(descriptor, 'wb') as file:
            with suppress(OSError):  # on a file system without locks, nobody cleans up either
                fcntl.flock(file, fcntl.LOCK_EX)
            if not lock.exists():
                continue  # another writer removed it just before it was locked
            try:
                lock.with_suffix('').mkdir()
                yield lock.with_suffix('')
            finally:
                _remove(lock)
            return


def _remove_abandoned(parent: Path) -> None:
    for lock in parent.glob(f'{_PREFIX}*{_LOCK_SUFFIX}'):
        with suppress(OSError), lock.open('r+b') as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            _remove(lock)


def _remove(lock: Path) -> None:
    shutil.rmtree(lock.with_suffix(''), ignore_errors=True)
    lock.unlink(missing_ok=True)
