"""Opening a file, a folder or a bag as a stream of frames."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from gng_perception.formats import bag_files, meshes
from gng_perception.formats.checks import DAMAGED, reading
from gng_perception.formats.depth import INTRINSICS_FILE, Intrinsics, read_picture
from gng_perception.formats.mesh import Mesh
from gng_perception.formats.pcd import read_viewpoint
from gng_perception.io.bag_images import ImageOptions
from gng_perception.io.bags import BagSource
from gng_perception.io.frames import Frame, Inputs, Source
from gng_perception.io.rgbd import MAX_SKEW, resampled
from gng_perception.io.transforms import Trajectory

SENSOR_FRAME = 'sensor'
WORLD_FRAME = 'world'
# Seconds. Poses are not interpolated across a longer gap in the ground truth.
MAX_TRAJECTORY_GAP = 0.5
_PICTURES = '.png', '.jpg', '.jpeg'


def open_source(
    path: str | Path,
    *,
    topic: str = '',
    target_frame: str = '',
    frame_id: str = SENSOR_FRAME,
    rate: float = 10.0,
    intrinsics: Intrinsics | None = None,
    depth_scale: float | None = None,
    inputs: Inputs | None = None,
    camera_info: str = '',
    colour: str = '',
) -> Source:
    """A bag, a folder of clouds or depth images, or one such file.

    A bag's frames have poses if `target_frame` is given. A folder's have them if it holds TUM's
    groundtruth.txt, whose world `target_frame` then names. For PCD files with a VIEWPOINT it names
    the files' own frame. Files get `frame_id`, and are `rate` to the second unless their names or
    TUM's depth.txt give times.

    With `inputs`, a bag gives the clouds of all their topics, each with its sensor's pose as
    `origin` and `orientation`. `topic` then stands for `points`, or picks one of the others.

    `camera_info` and `colour` are the topics that go with a bag's depth images, if it has several.
    For depth images in files, `colour` is a picture, or a folder with one for each.
    """
    path, inputs = Path(path).expanduser(), inputs or Inputs()
    path.stat()
    path = path.parent if path.name == 'metadata.yaml' else path
    if not 0 < rate < math.inf:
        raise ValueError(f'the rate must be positive, not {rate}')
    if (path / 'depth.txt').is_file():
        entries = _tum_entries(path / 'depth.txt')
    else:
        files = (bag_files.listed_files(path) or _files_in(path)) if path.is_dir() else [path]
        if bag_files.is_bag_file(files[0]):
            images = ImageOptions(camera_info, colour, intrinsics)
            return BagSource(path, files, topic, target_frame, inputs, images)
        entries = _timed(files, rate)
    if colour:
        entries = _with_pictures(entries, Path(colour).expanduser())
    elif (path / 'depth.txt').is_file() and (path / 'rgb.txt').is_file():
        entries = _with_nearest(entries, _tum_entries(path / 'rgb.txt'))

    name = inputs.named(topic)
    if (sensor_frame := inputs.sensor_frame(name, frame_id)) not in ('', frame_id):
        raise ValueError(
            f'{path}: only a bag has the TF to find sensor_frame {sensor_frame!r}; if the clouds '
            "are in the sensor's frame or have a VIEWPOINT, leave it empty"
        )

    read = partial(meshes.read_mesh, intrinsics=intrinsics, depth_scale=depth_scale)
    files_of = partial(FileSource, path, entries, read, frame_id, name)
    if target_frame != frame_id and (path / 'groundtruth.txt').is_file():
        trajectory = _tum_trajectory(path / 'groundtruth.txt')
        return files_of(target_frame or WORLD_FRAME, trajectory)
    if target_frame in ('', frame_id):
        return files_of()
    for entry in entries:
        with suppress(ValueError, OSError):  # an unreadable file is skipped later
            if _viewpoint(entry.file) is not None:
                return files_of(target_frame)
    raise ValueError(f'{path}: it records no poses, so it cannot be put in {target_frame!r}')


@dataclass(frozen=True)
class _Entry:
    stamp: float
    file: Path
    picture: Path | None = None  # the colours of a depth image


class FileSource(Source):
    def __init__(
        self,
        path: Path,
        entries: Sequence[_Entry],
        read: Callable[[Path], Mesh],
        frame_id: str,
        topic: str,
        target_frame: str = '',
        trajectory: Trajectory | None = None,
    ) -> None:
        super().__init__(path, target_frame)
        self._entries = entries
        self._read = read
        self._frame_id, self._topic = frame_id, topic
        self._trajectory = trajectory

    def __len__(self) -> int:
        return len(self._entries)

    def _frames(self) -> Iterator[Frame]:
        for entry in self._entries:
            try:
                yield self._frame(entry)
            except ValueError as error:
                self.skipped[str(error)] += 1
            except OSError as error:
                self.skipped[f'{entry.file}: {error.strerror}'] += 1

    def _frame(self, entry: _Entry) -> Frame:
        pose = np.eye(4) if self.target_frame else None
        if self._trajectory:
            pose = self._trajectory.at(entry.stamp, MAX_TRAJECTORY_GAP)
            if pose is None:
                raise ValueError('groundtruth.txt has no pose at that time')
        try:
            cloud = self._read(entry.file)
        except (ValueError, OSError):
            self.unreadable += 1
            raise
        if cloud.vertices.shape[1] != 3:
            raise ValueError(f'{entry.file}: the points are 2-D, and a scene needs x, y and z')
        colours = self._colours(entry.file, entry.picture) if entry.picture else cloud.colours
        frame = Frame(
            cloud.vertices, entry.stamp, self._frame_id, pose, topic=self._topic, colours=colours
        )
        viewpoint = _viewpoint(entry.file)
        if viewpoint is None:
            return frame
        return replace(frame, origin=viewpoint[:3], orientation=np.roll(viewpoint[3:], -1))

    def _colours(self, depth: Path, picture: Path) -> np.ndarray | None:
        try:
            with Image.open(depth) as image, reading(picture):
                return resampled(read_picture(picture, 'RGB'), (image.height, image.width))
        except (ValueError, OSError) as error:
            self.notices[f'the colour is left out: {error}'] += 1
            return None


def _with_pictures(entries: list[_Entry], path: Path) -> list[_Entry]:
    """Pair the depth images, in order, with the pictures in a folder, or one image with a file."""
    if any(entry.file.suffix.lower() != '.png' for entry in entries):
        raise ValueError(f'{path}: only a depth image takes its colours from a picture')
    path.stat()
    files = (file for file in path.glob('[!.]*') if file.suffix.lower() in _PICTURES)
    pictures = sorted(files, key=_natural_order) if path.is_dir() else [path]
    if len(pictures) != len(entries):
        raise ValueError(
            f'{path}: there are {len(pictures)} pictures for {len(entries)} depth images'
        )
    return [replace(entry, picture=file) for entry, file in zip(entries, pictures, strict=True)]


def _with_nearest(entries: list[_Entry], pictures: list[_Entry]) -> list[_Entry]:
    stamps = np.array([picture.stamp for picture in pictures])
    nearest = [pictures[np.abs(stamps - entry.stamp).argmin()] for entry in entries]
    return [
        replace(entry, picture=each.file)
        if abs(each.stamp - entry.stamp) < MAX_SKEW / 1e9
        else entry
        for entry, each in zip(entries, nearest, strict=True)
    ]


def _viewpoint(file: Path) -> np.ndarray | None:
    return read_viewpoint(file) if file.suffix.lower() == '.pcd' else None


def _files_in(folder: Path) -> list[Path]:
    """The folder's frames or bag files, with 9 before 10. Notes and stray files are left out."""
    kinds = defaultdict(list)
    for file in folder.iterdir():
        if file.name.startswith('.') or INTRINSICS_FILE.fullmatch(file.name) or not file.is_file():
            continue
        if file.suffix.lower() in meshes.SUFFIXES:
            kinds[file.suffix.lower()].append(file)
        # `ros2 bag play` leaves an unpacked copy beside a compressed file.
        elif bag_files.is_bag_file(file) and not Path(f'{file}.zstd').exists():
            kinds['bag'].append(file)
    if not kinds:
        raise ValueError(f'{folder}: the folder holds no clouds, depth images or bags')
    if 'bag' in kinds and (folder / 'metadata.yaml').is_file():
        return sorted(kinds['bag'], key=_natural_order)
    most = max(map(len, kinds.values()))
    for suffix in ('.txt', '.csv'):  # if outnumbered, these are an index, times or notes
        if len(kinds.get(suffix, ())) < most:
            kinds.pop(suffix, None)
    if len(kinds) > 1:
        found = ', '.join(f'{len(files)} {suffix}' for suffix, files in sorted(kinds.items()))
        raise ValueError(f'{folder}: the frames must be of one file type, but it holds {found}')
    (files,) = kinds.values()
    return sorted(files, key=_natural_order)


def _natural_order(file: Path) -> list[str | int]:
    pieces = re.split(r'(\d+)', file.name.lower())
    return [int(piece) if index % 2 else piece for index, piece in enumerate(pieces)]


def _timed(files: list[Path], rate: float) -> list[_Entry]:
    """Stamp the files from names such as 1305031102.160407 or nanoseconds, or else by `rate`."""
    if all(re.fullmatch(r'\d+\.\d+', file.stem) for file in files):
        return sorted((_Entry(float(file.stem), file) for file in files), key=lambda e: e.stamp)
    if all(re.fullmatch(r'1\d{18}', file.stem) for file in files):
        return [_Entry(int(file.stem) / 1e9, file) for file in files]
    return [_Entry(index / rate, file) for index, file in enumerate(files)]


def _tum_entries(index: Path) -> list[_Entry]:
    with reading(index):
        rows = _tum_rows(index, columns=2)
        return [_Entry(float(stamp), index.parent / name) for stamp, name in rows]


def _tum_trajectory(file: Path) -> Trajectory:
    track = Trajectory()
    with reading(file):
        for row in np.array(_tum_rows(file, columns=8), float):
            track.add(float(row[0]), row[1:])
    return track


def _tum_rows(file: Path, columns: int) -> list[list[str]]:
    rows = []
    for number, line in enumerate(file.read_text('utf-8-sig').splitlines(), start=1):
        cells = re.split(r'[\s,]+', line.strip(), maxsplit=columns - 1)
        if cells[0] and not cells[0].startswith('#'):
            if len(cells) < columns:
                raise ValueError(f'{DAMAGED}: line {number} does not have {columns} values')
            rows.append(cells)
    if not rows:
        raise ValueError('the file has no rows')
    return rows
