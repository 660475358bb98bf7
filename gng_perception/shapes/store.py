"""A folder of templates, and a memory that follows it."""

from __future__ import annotations

import fcntl
import hashlib
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from gng_perception.parameters import Parameters, parameter
from gng_perception.shapes.builtin import BUILTIN_FOLDER
from gng_perception.shapes.files import SUFFIXES, read_file, read_name, suffix_for, write_file
from gng_perception.shapes.recall.memory import RecallParameters, ShapeMemory
from gng_perception.shapes.templates import Template, check_size, clean_name


@dataclass(frozen=True)
class Entry:
    path: Path
    template: Template


class TemplateStore:
    """Templates by name, a file each. With no folder given, it is the user's own under ROS_HOME."""

    def __init__(self, folder: str | Path | None = None) -> None:
        self.folder = Path(folder or home_folder() / 'templates').expanduser().absolute()
        self.problems: list[str] = []  # why the last `read` skipped files
        self._files: dict[Path, tuple[object, tuple[str, Template] | str]] = {}

    def read(self) -> dict[str, Entry]:
        """All valid templates. A file is read again only if it has changed."""
        self._files = {path: self._read(path) for path in self._paths()}
        entries: dict[str, Entry] = {}
        self.problems = []
        for path, (_, content) in self._files.items():
            if isinstance(content, str):
                self.problems.append(f'skipped {path}: {content}')
            elif other := entries.get(content[0]):
                self.problems.append(f'skipped {path}: {other.path.name} has the same name')
            else:
                entries[content[0]] = Entry(path, content[1])
        return dict(sorted(entries.items()))

    @property
    def unreadable(self) -> set[Path]:
        """The files that `read` last found to be damaged."""
        return {path for path, (_, content) in self._files.items() if isinstance(content, str)}

    def entry(self, name: str) -> Entry:
        """The template of that name, or an error that says why there is none."""
        name = clean_name(name)
        paths = self._paths_of(name)
        if not paths:
            raise ValueError(f'there is no template named {name!r} in {self.folder}')
        contents = {path: self._read(path)[1] for path in paths}
        for path, content in contents.items():
            if not isinstance(content, str):
                return Entry(path, content[1])
        raise ValueError(f'{paths[0]}: {contents[paths[0]]}')

    def __contains__(self, name: str) -> bool:
        return bool(self._paths_of(clean_name(name)))

    def save(self, name: str, template: Template, replace: bool = False) -> Path:
        name = clean_name(name)
        with self._locked():
            return self._write(name, template, replace)

    def update(self, name: str, change: Callable[[Template | None], Template]) -> Entry:
        """Store `change(the template, or None)`, with no other writer in between."""
        name = clean_name(name)
        with self._locked():
            template = change(self.entry(name).template if name in self else None)
            return Entry(self._write(name, template, replace=True), template)

    def remove(self, name: str) -> None:
        if name not in self:
            raise ValueError(f'there is no template named {name!r} in {self.folder}')
        with self._locked():
            for path in self._paths_of(clean_name(name)):
                path.unlink()

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """Wait for other writers. The lock is on the folder, so a killed one leaves nothing."""
        self.folder.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(self.folder, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield
        finally:
            os.close(descriptor)

    def _write(self, name: str, template: Template, replace: bool) -> Path:
        check_size(template)
        old = self._paths_of(name)
        if old and not replace:
            raise FileExistsError(
                f'{name!r} is already stored, in {old[0]}; --replace overwrites it'
            )
        same_kind = [path for path in old if path.suffix == suffix_for(template)]
        path = same_kind[0] if same_kind else self.folder / (_stem(name) + suffix_for(template))
        if path.exists() and path not in old:
            raise FileExistsError(f'{path} holds a template of another name; rename that file')
        write_file(path, name, template)
        for other in set(old) - {path}:
            other.unlink()
        return path

    def _paths(self) -> list[Path]:
        names = sorted(os.listdir(self.folder)) if self.folder.exists() else []
        paths = (self.folder / name for name in names if name[0] != '.')
        return [path for path in paths if path.suffix.lower() in SUFFIXES]

    def _paths_of(self, name: str) -> list[Path]:
        """The files that hold this name, and the damaged ones whose file name stands for it."""
        stems, found = (name, _stem(name)), []
        for path in self._paths():
            # Only likely files are read in full, which in a large folder would take seconds.
            if path.stem in stems or _name_in(path) == name:
                content = self._read(path)[1]
                if path.stem in stems if isinstance(content, str) else content[0] == name:
                    found.append(path)
        return found

    def _read(self, path: Path) -> tuple[object, tuple[str, Template] | str]:
        """The file's stamp, with its name and template or else with what is wrong."""
        stamp = None
        try:
            stamp = _stamp(path)
            if path in self._files and self._files[path][0] == stamp:
                return self._files[path]
            return stamp, read_file(path)
        except (ValueError, OSError) as error:
            return stamp, str(error)


def home_folder() -> Path:
    """Where the package keeps what users store."""
    return Path(os.environ.get('ROS_HOME') or '~/.ros', 'gng_perception')


def _stamp(path: Path) -> tuple[int, int, int]:
    """A value that changes whenever the file does."""
    status = path.stat()
    return status.st_ino, status.st_ctime_ns, status.st_size


def _name_in(path: Path) -> str | None:
    try:
        return _cached_name(path, _stamp(path))
    except OSError:
        return None


@lru_cache(4096)
def _cached_name(path: Path, _: object) -> str | None:
    return read_name(path)


def _stem(name: str) -> str:
    """A file name that is safe anywhere. The hash separates names that differ in case or signs."""
    readable = re.sub(r'\W+', '_', name)[:40].strip('_') or 'template'
    return f'{readable}-{hashlib.sha256(name.encode()).hexdigest()[:8]}'


@dataclass(frozen=True)
class FolderParameters(Parameters):
    templates: str = parameter(
        '',
        'The folder of templates. Empty means gng_perception/templates in ROS_HOME, or in ~/.ros.',
        read_only=True,
    )
    builtin: str = parameter(
        'auto',
        'When to know the built-in box, can, cone and ball, which name only what no template of '
        'yours fits. With auto, unless templates names a folder.',
        choices=('auto', 'always', 'never'),
    )


@dataclass(frozen=True)
class LibraryParameters(FolderParameters, RecallParameters):
    pass


class TemplateLibrary:
    """A `ShapeMemory` filled from a folder. The keywords are those of `LibraryParameters`."""

    def __init__(self, templates: str | Path | None = None, **parameters: Any) -> None:
        self.parameters = LibraryParameters(templates=str(templates or '')).changed(parameters)
        self.store = TemplateStore(templates)
        self.memory = ShapeMemory(home_folder() / 'cache')
        self.problems: list[str] = []
        self._builtin = TemplateStore(BUILTIN_FOLDER)
        self._entries: dict[str, Entry] = {}
        self.refresh()

    @property
    def summary(self) -> str:
        names = ', '.join(sorted(self.memory.templates)) or 'none'
        return f'templates: {names} (folder {self.store.folder})'

    def refresh(self, **changes: Any) -> bool:
        """Bring the memory up to date with the folder and `parameters`; true if it changed.

        The keywords are set in `parameters` first.
        """
        self.parameters = settings = self.parameters.changed(changes)
        self.memory.parameters = RecallParameters(**settings.only(RecallParameters))
        self._entries, self.problems = self._read_folder()
        wanted = self._entries
        if settings.builtin == 'always' or (settings.builtin == 'auto' and not settings.templates):
            wanted = self._builtin.read() | wanted
        self.memory.fallbacks = wanted.keys() - self._entries.keys()

        before = self.memory.templates
        for name in before.keys() - wanted.keys():
            self.memory.remove(name)
        for name, entry in wanted.items():
            if before.get(name) is not entry.template:
                try:
                    self.memory.add(name, entry.template, replace=True)
                except ValueError as error:
                    self.problems.append(f'skipped {entry.path}: {error}')
        return self.memory.templates != before

    def _read_folder(self) -> tuple[dict[str, Entry], list[str]]:
        """Entries and problems. Only a deleted or replaced file unloads its template."""
        store, loaded = self.store, self._entries
        try:
            entries = store.read()
            problems = list(store.problems)
            kept = {name: old for name, old in loaded.items() if old.path in store.unreadable}
            if (loaded or self.parameters.templates) and not store.folder.exists():
                problems, kept = [f'the template folder {store.folder} does not exist'], loaded
        except OSError as error:
            entries, problems, kept = {}, [f'cannot read the template folder: {error}'], loaded
        if names := sorted(kept.keys() - entries.keys()):
            problems.append(f'keeping what was loaded earlier: {", ".join(names)}')
        return kept | entries, problems
