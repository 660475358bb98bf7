"""A depth image, its camera and its colour image, made into one cloud."""

from __future__ import annotations

import math
from collections import deque
from dataclasses import dataclass
from typing import Any

import numpy as np

from gng_perception.formats.images import Camera, colour_of, depth_of
from gng_perception.messages.cdr import Header

# Nanoseconds: the most by which a colour image's stamp may differ from the depth image's.
MAX_SKEW = 50_000_000
# How many colour images are kept, since they may come before their depth images.
KEPT = 6
# The most by which the two images' ratios of width to height may differ, as a share.
SAME_SHAPE = 0.02

_ALIGN = "use the depth that is aligned to it, such as RealSense's aligned_depth_to_color"


@dataclass(frozen=True, eq=False)
class PixelCloud:
    points: np.ndarray  # one for each pixel, row by row
    colours: np.ndarray | None
    shape: tuple[int, int]


class RgbdCamera:
    """Takes a camera's messages as they come. One thread may add while another reads."""

    def __init__(self) -> None:
        self.camera: Camera | None = None
        self.frame_id = ''  # the frame of `camera`
        self.problem = ''  # why the last cloud has no colour, though there are colour images
        self._colours: deque[tuple[Header, Any]] = deque(maxlen=KEPT)

    def add_info(self, header: Header, info: Any) -> None:
        self.camera, self.frame_id = Camera.of(info), header.frame_id

    def add_colour(self, header: Header, image: Any) -> None:
        self._colours.append((header, image))

    def awaits_colour(self, header: Header) -> bool:
        """Whether colour images are arriving, but the one for this depth image has yet to come."""
        newest = self._colours[-1][0].nanoseconds if self._colours else math.inf
        return MAX_SKEW / 3 < header.nanoseconds - newest < 10 * MAX_SKEW

    def cloud(self, header: Header, image: Any) -> PixelCloud:
        """Convert a depth image to a cloud. Unusable colour is left out, and `problem` says why."""
        if not (camera := self.camera):
            raise ValueError('a depth image needs its camera_info, and none has come')
        if self.frame_id and header.frame_id and self.frame_id != header.frame_id:
            raise ValueError(
                f'the depth image is in frame {header.frame_id!r}, but camera_info is for '
                f'{self.frame_id!r}: use the camera_info beside the depth topic'
            )
        points, shape = camera.points(depth_of(image)), (camera.height, camera.width)
        try:
            colours, self.problem = self._colours_for(header, shape), ''
        except ValueError as error:
            colours, self.problem = None, f'the colour is left out: {error}'
        return PixelCloud(points, colours, shape)

    def _colours_for(self, depth: Header, shape: tuple[int, int]) -> np.ndarray | None:
        if not (kept := list(self._colours)):
            return None
        header, image = min(kept, key=lambda each: abs(each[0].nanoseconds - depth.nanoseconds))
        if header.frame_id != depth.frame_id:
            raise ValueError(
                f'it is not aligned, for it is in frame {header.frame_id!r} and the depth in '
                f'{depth.frame_id!r}; {_ALIGN}'
            )
        if abs(header.nanoseconds - depth.nanoseconds) > MAX_SKEW:
            raise ValueError(f'none is stamped within {MAX_SKEW // 10**6} ms of the depth image')
        return resampled(colour_of(image), shape)


def resampled(colours: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """(n, 3) colours for the pixels of a depth image of this shape, which shows the same view."""
    (rows, columns), (height, width) = shape, colours.shape[:2]
    if abs(width * rows / (height * columns) - 1) > SAME_SHAPE:
        raise ValueError(
            f'it is not aligned, for it has {width}×{height} pixels and the depth '
            f'{columns}×{rows}; {_ALIGN}'
        )
    for axis, wanted in enumerate(shape):
        if (given := colours.shape[axis]) != wanted:
            colours = colours.take((2 * np.arange(wanted) + 1) * given // (2 * wanted), axis)
    return colours.reshape(-1, 3)
