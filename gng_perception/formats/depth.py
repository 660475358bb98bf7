"""Depth images, and the intrinsics that turn them into points."""

from __future__ import annotations

import math
import re
import warnings
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import BinaryIO, Literal

import numpy as np
import yaml
from numpy.typing import ArrayLike
from PIL import Image

from gng_perception.formats.checks import reading
from gng_perception.formats.errors import Unreadable
from gng_perception.formats.point_layout import MAX_POINTS

# The names of an intrinsics file, which is looked for beside an image and one folder up.
INTRINSICS_FILE = re.compile(r'(camera[-_])?(intrinsics?|info|calibration)\.(txt|json|ya?ml)', re.I)
_NUMBER = r'[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?'
_NAMES = ('fx', 'fy', 'cx', 'cy')


@dataclass(frozen=True)
class Intrinsics:
    """A pinhole camera's focal lengths and principal point, in pixels."""

    fx: float
    fy: float
    cx: float
    cy: float

    def __post_init__(self) -> None:
        if not (self.fx > 0 and self.fy > 0 and all(map(math.isfinite, astuple(self)))):
            raise ValueError(f'fx and fy must be positive, and cx and cy finite, not {self}')

    @classmethod
    def from_matrix(cls, matrix: ArrayLike) -> Intrinsics:
        """From the 3×3 camera matrix, by rows as in ROS or by columns as in Open3D."""
        k = np.asarray(matrix, float).reshape(3, 3)
        k = k.T if k[2, :2].any() else k
        if k[2].tolist() != [0, 0, 1]:
            raise ValueError('the last row of a camera matrix must be 0, 0, 1')
        return cls(*k[[0, 1, 0, 1], [0, 1, 2, 2]].tolist())

    def check_centred(self, width: int, height: int) -> None:
        """Raise ValueError if the principal point is far from the image's centre.

        Typed intrinsics may be in the wrong order, or for another resolution.
        """
        if not (0.25 < self.cx / width < 0.75 and 0.25 < self.cy / height < 0.75):
            raise ValueError(
                f'intrinsics centred on ({self.cx:g}, {self.cy:g}) are not those of a '
                f'{width}×{height} image; their order is fx, fy, cx, cy'
            )

    def points(self, depth: np.ndarray) -> np.ndarray:
        """A float32 point in the optical frame for each pixel, row by row; NaN for no return."""
        height, width = depth.shape
        points = np.empty((height, width, 3), np.float32)
        points[..., 2] = z = np.where((depth > 0) & (depth < 1e9), depth, np.float32('nan'))
        points[..., 0] = z * ((np.arange(width, dtype=np.float32) - self.cx) / self.fx)
        points[..., 1] = z * ((np.arange(height, dtype=np.float32) - self.cy) / self.fy)[:, None]
        return points.reshape(-1, 3)


# What the TUM RGB-D benchmark recommends for all of its sequences.
TUM_INTRINSICS = Intrinsics(525.0, 525.0, 319.5, 239.5)
TUM_SCALE = 5000.0
MILLIMETRES = 1000.0


def read_depth(
    path: Path, intrinsics: Intrinsics | None = None, scale: float | None = None
) -> np.ndarray:
    """The points of a 16-bit PNG whose values are `scale` to the metre."""
    if scale is not None and not 0 < scale < math.inf:
        raise ValueError(f'the depth scale must be positive, not {scale}')
    depth = read_picture(path, 'I')
    nearby = path.absolute().parents[:2]
    is_tum = any((folder / 'depth.txt').is_file() for folder in nearby)
    intrinsics = intrinsics or _intrinsics_in(nearby) or (TUM_INTRINSICS if is_tum else None)
    if intrinsics is None:
        raise ValueError(
            'a depth image needs intrinsics: give fx,fy,cx,cy with --intrinsics, '
            'or put them in intrinsics.txt beside it'
        )
    intrinsics.check_centred(*depth.shape[::-1])
    return intrinsics.points(depth / np.float32(scale or (TUM_SCALE if is_tum else MILLIMETRES)))


def read_picture(file: Path | BinaryIO, mode: Literal['I', 'RGB']) -> np.ndarray:
    """The pixels of a PNG or a JPEG: 16-bit depths, or colours."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter('ignore', Image.DecompressionBombWarning)
            image = Image.open(file, formats=('PNG', 'JPEG'))
        with image:
            check_size(image.width, image.height)
            if mode == 'I' and not image.mode.startswith('I'):
                raise ValueError(f'a depth image has one 16-bit channel; this one is {image.mode}')
            return np.asarray(image, np.uint16) if mode == 'I' else np.asarray(image.convert(mode))
    except Image.DecompressionBombError:
        raise ValueError(f'the image has more than the limit of {MAX_POINTS:,} pixels') from None
    except (OSError, SyntaxError):
        raise Unreadable('the image is truncated or damaged') from None


def check_size(width: int, height: int) -> None:
    if not 0 < width * height <= MAX_POINTS:
        raise ValueError(
            f'the image has {width:,}×{height:,} pixels; the limit is from 1 to {MAX_POINTS:,}'
        )


def read_intrinsics(given: str | Path) -> Intrinsics:
    """Parse the text "fx,fy,cx,cy", or a file with those numbers, a matrix or a CameraInfo."""
    if isinstance(given, str) and re.fullmatch(r'([\W\d]|e[-+]|[fc][xy])+', given, re.I):
        return _parse(given)
    with reading(given) as file:
        return _parse(file.read_text('utf-8-sig', 'replace'))


def _intrinsics_in(folders: Sequence[Path]) -> Intrinsics | None:
    files = (file for folder in folders for file in sorted(folder.iterdir()))
    return next((read_intrinsics(f) for f in files if INTRINSICS_FILE.fullmatch(f.name)), None)


def _parse(text: str) -> Intrinsics:
    text = re.sub('#.*', '', text)
    matrices = re.findall(r'\b(?:camera_matrix|intrinsic_matrix|k)"?\s*:', text, re.I)
    return _parse_document(text) if matrices else _parse_numbers(text)


def _parse_document(text: str) -> Intrinsics:
    """A ROS calibration file, an echoed CameraInfo, or Open3D's JSON."""
    try:
        document = next(yaml.safe_load_all(text.expandtabs()))
        entries = {key.lower(): value for key, value in document.items()}
        matrix = entries.get('camera_matrix') or entries.get('intrinsic_matrix') or entries['k']
        return Intrinsics.from_matrix(matrix['data'] if isinstance(matrix, dict) else matrix)
    except (yaml.YAMLError, LookupError, TypeError, AttributeError):
        raise ValueError('found no camera matrix in this YAML or JSON') from None


def _parse_numbers(text: str) -> Intrinsics:
    # Commas are decimal marks if something else separates the numbers, as in "525;525;319,5;239,5".
    if '.' not in text and not re.search(r'\d,\d+,', text):
        text = re.sub(r'(?<=\d),(?=\d)', '.', text)
    names = [name.lower() for name in re.findall(r'\b[fc][xy]\b', text, re.I)]
    values = [re.findall(rf'\b{name}\b["\s:=,;]*?({_NUMBER})', text, re.I) for name in _NAMES]
    if all(len(found) == 1 for found in values):
        return Intrinsics(*(float(found[0]) for found in values))

    numbers: list[float] = []
    for line in text.splitlines():
        found = re.findall(_NUMBER, line)
        if len(found) >= 4 or not re.search('[a-df-z]', line, re.I):  # or else it is a title
            numbers += map(float, found)
    if len(numbers) == 9:
        return Intrinsics.from_matrix(numbers)
    if len(numbers) != 4:
        raise ValueError(
            f'intrinsics are fx, fy, cx, cy or a 3×3 matrix, not {len(numbers)} numbers'
        )
    order = names if sorted(names) == sorted(_NAMES) else _NAMES
    return Intrinsics(**dict(zip(order, numbers, strict=True)))
