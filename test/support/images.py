"""A camera's messages as drivers and image_transport make them."""

import io
import struct
from types import SimpleNamespace

import numpy as np
from PIL import Image
from scenes import QVGA
from stage import Stage

from gng_perception.io.tabletop import things

FOCAL, CENTRE = 262.5, (159.5, 119.5)
PAINTS = np.array([[200, 40, 40], [40, 160, 60], [40, 60, 200], [220, 200, 40], [20, 20, 20]], 'u1')
WOOD = 170, 150, 120


def painted(view, paints=PAINTS):
    """A colour for each point: its solid's, or that of wood."""
    own = (view.solids >= 0) & (view.solids < len(paints))
    return np.where(own[:, None], np.take(paints, view.solids, axis=0, mode='clip'), WOOD).astype(
        'u1'
    )


def tabletop():
    """The demo's view, with its depth image in metres and its colour image."""
    view = Stage(QVGA).view(*things())
    return (
        view,
        np.nan_to_num(view.points[:, 2]).reshape(240, 320),
        painted(view).reshape(240, 320, 3),
    )


def raw(pixels, encoding, padding=0):
    rows = np.ascontiguousarray(pixels).reshape(len(pixels), -1).view(np.uint8)
    data = np.pad(rows, ((0, 0), (0, padding))).ravel()
    height, width = pixels.shape[:2]
    order, step = int(pixels.dtype.byteorder == '>'), rows.shape[1] + padding
    return SimpleNamespace(
        height=height, width=width, encoding=encoding, is_bigendian=order, step=step, data=data
    )


def picture(pixels, kind='PNG'):
    Image.fromarray(pixels).save(file := io.BytesIO(), kind, quality=95)
    return file.getvalue()


def compressed_depth(values, encoding='16UC1', codec='png', a=0.0, b=0.0):
    body = picture(values) if codec == 'png' else _rvl(values)
    data = np.frombuffer(struct.pack('<iff', 0, a, b) + body, np.uint8)
    return SimpleNamespace(format=f'{encoding}; compressedDepth {codec}', data=data)


def _rvl(values):
    numbers, pixels, last = [], values.ravel().tolist(), 0
    while pixels:
        zeros = next((i for i, value in enumerate(pixels) if value), len(pixels))
        run = pixels[zeros : [*pixels, 0].index(0, zeros)]
        numbers += [zeros, len(run)]
        for value in run:
            numbers.append(2 * (value - last) if value >= last else 2 * (last - value) - 1)
            last = value
        del pixels[: zeros + len(run)]
    digits = ''
    for number in numbers:
        octal = f'{number:o}'[::-1]
        digits += ''.join(f'{int(digit) + 8:x}' for digit in octal[:-1]) + octal[-1]
    words = np.frombuffer(bytes.fromhex(digits + '0' * (-len(digits) % 8)), '>u4')
    return struct.pack('<II', *values.shape[::-1]) + words.astype('<u4').tobytes()


def camera_info(**changes):
    k = np.array([FOCAL, 0, CENTRE[0], 0, FOCAL, CENTRE[1], 0, 0, 1])
    roi = SimpleNamespace(x_offset=0, y_offset=0, height=0, width=0, do_rectify=False)
    members = {
        'height': 240,
        'width': 320,
        'distortion_model': 'plumb_bob',
        'd': np.zeros(5),
        'k': k,
    }
    members |= {'r': np.eye(3).ravel(), 'p': np.insert(k, [3, 6, 9], 0)}
    return SimpleNamespace(**members | {'binning_x': 0, 'binning_y': 0, 'roi': roi} | changes)
