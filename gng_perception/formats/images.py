"""The pixels of an Image or a CompressedImage, and the camera of a CameraInfo.

Any object with such a message's attributes serves: rclpy's, or one read from a bag.
"""

from __future__ import annotations

import io
import struct
from dataclasses import dataclass
from typing import Any

import numpy as np

from gng_perception.formats import _rvl
from gng_perception.formats.depth import MILLIMETRES, Intrinsics, check_size, read_picture
from gng_perception.formats.errors import Unreadable

_DEPTHS = {'16uc1': 'u2', 'mono16': 'u2', '32fc1': 'f4'}
# How many bytes a pixel has, and which of them are red, green and blue.
_COLOURS = {
    'rgb8': (3, slice(3)),
    'rgba8': (4, slice(3)),
    'bgr8': (3, slice(2, None, -1)),
    'bgra8': (4, slice(2, None, -1)),
    '8uc3': (3, slice(2, None, -1)),  # OpenCV's order
}
# compressedDepth starts with a format code and the A and B of its inverse depth coding. RVL data
# then starts with the image's size.
_PREFIX, _SIZE = struct.Struct('<iff'), struct.Struct('<II')
_PNG = b'\x89PNG'


@dataclass(frozen=True)
class Camera:
    intrinsics: Intrinsics
    width: int
    height: int

    @classmethod
    def of(cls, info: Any) -> Camera:
        """Return the camera of a CameraInfo's rectified image, after its ROI and binning."""
        p, k = (np.asarray(getattr(info, n if hasattr(info, n) else n.upper())) for n in 'pk')
        fx, fy, cx, cy = (p[[0, 5, 2, 6]] if p[0] else k[[0, 4, 2, 5]]).tolist()
        if not (fx > 0 and fy > 0 and np.isfinite([fx, fy, cx, cy]).all()):
            raise ValueError('camera_info has no focal length: the camera is not calibrated')
        roi, across, down = info.roi, max(info.binning_x, 1), max(info.binning_y, 1)
        cx, cy = (cx - roi.x_offset) / across, (cy - roi.y_offset) / down
        width, height = (roi.width or info.width) // across, (roi.height or info.height) // down
        return cls(Intrinsics(fx / across, fy / down, cx, cy), width, height)

    def points(self, depth: np.ndarray) -> np.ndarray:
        height, width = depth.shape
        if (width, height) != (self.width, self.height):
            raise ValueError(
                f'the depth image has {width}×{height} pixels, but camera_info is for '
                f'{self.width}×{self.height}: use the camera_info beside the depth topic'
            )
        return self.intrinsics.points(depth)


def is_depth(message: Any) -> bool:
    return _encoding(message) in _DEPTHS


def is_colour(message: Any) -> bool:
    return _encoding(message) in (*_COLOURS, 'jpeg', 'jpg', 'png')


def depth_of(message: Any) -> np.ndarray:
    """(rows, columns) float32 metres along the optical axis; 0 or not finite for no return."""
    encoding = _encoding(message)
    if not is_depth(message):
        raise ValueError(f'a depth image is 16UC1, mono16 or 32FC1, not {encoding!r}')
    if hasattr(message, 'format'):
        return _decompressed(message, inverse=encoding == '32fc1')
    pixels = _pixels(message, _DEPTHS[encoding], 1)[..., 0]
    return pixels.astype(np.float32) if encoding == '32fc1' else pixels / np.float32(MILLIMETRES)


def colour_of(message: Any) -> np.ndarray:
    """(rows, columns, 3) uint8 RGB."""
    if not is_colour(message):
        names = ', '.join(_COLOURS)
        raise ValueError(f'a colour image is {names}, JPEG or PNG, not {_encoding(message)!r}')
    if hasattr(message, 'format'):
        return read_picture(io.BytesIO(message.data), 'RGB')
    size, channels = _COLOURS[_encoding(message)]
    return _pixels(message, 'u1', size)[..., channels]


def _encoding(message: Any) -> str:
    text = message.format if hasattr(message, 'format') else message.encoding
    return str(text).partition(';')[0].strip().lower()


def _pixels(message: Any, kind: str, channels: int) -> np.ndarray:
    width, height, step = int(message.width), int(message.height), int(message.step)
    check_size(width, height)
    dtype = np.dtype(('>' if message.is_bigendian else '<') + kind)
    data, size = memoryview(message.data).cast('B'), channels * dtype.itemsize
    step = step or width * size
    if step < width * size or (height - 1) * step + width * size > len(data):
        raise Unreadable(
            f'the image is damaged: {width}×{height} pixels of {message.encoding} do not fit in '
            f'{len(data):,} bytes with a step of {step:,}'
        )
    return np.ndarray((height, width, channels), dtype, data, 0, (step, size, dtype.itemsize))


def _decompressed(message: Any, inverse: bool) -> np.ndarray:
    data = bytes(message.data)
    if 'compresseddepth' not in message.format.lower() and not data.startswith(_PNG):
        raise ValueError(f'{message.format!r} has lost the depths: use the compressedDepth topic')
    if data.startswith(_PNG) and not inverse:  # as the transport `compressed` sends 16 bits
        return read_picture(io.BytesIO(data), 'I') / np.float32(MILLIMETRES)
    if len(data) < _PREFIX.size + _SIZE.size:
        raise Unreadable('the image is truncated or damaged')
    (_, a, b), body = _PREFIX.unpack_from(data), data[_PREFIX.size :]
    values = _from_rvl(body) if 'rvl' in message.format else read_picture(io.BytesIO(body), 'I')
    if not inverse:
        return values / np.float32(MILLIMETRES)
    with np.errstate(all='ignore'):
        return np.where(values > 0, a / (values.astype(np.float32) - b), 0).astype(np.float32)


def _from_rvl(body: bytes) -> np.ndarray:
    width, height = _SIZE.unpack_from(body)
    check_size(width, height)
    words = np.frombuffer(body, '<u4', (len(body) - _SIZE.size) // 4, _SIZE.size)
    if (pixels := _rvl.decode(words, width * height)) is None:
        raise Unreadable('the image is truncated or damaged')
    return pixels.reshape(height, width)
