"""A camera's serialised messages, read in place, as `formats.images` takes them."""

from __future__ import annotations

from types import SimpleNamespace

from gng_perception.messages.cdr import Reader


def image_view(serialised: bytes, compressed: bool) -> SimpleNamespace:
    """Parse a CompressedImage or an Image without copying its pixels."""
    reader = Reader(serialised)
    image = SimpleNamespace(header=reader.header())
    if compressed:
        image.format = reader.string()
    else:
        image.height, image.width = reader.next('I'), reader.next('I')
        image.encoding, image.is_bigendian = reader.string(), reader.next('B')
        image.step = reader.next('I')
    image.data = reader.take(reader.next('I'))
    return image


def camera_info_view(serialised: bytes) -> SimpleNamespace:
    reader = Reader(serialised)
    info = SimpleNamespace(header=reader.header(), height=reader.next('I'), width=reader.next('I'))
    reader.string()
    if coefficients := reader.next('I'):
        reader.doubles(coefficients)
    info.k, _, info.p = reader.doubles(9), reader.doubles(9), reader.doubles(12)
    info.binning_x, info.binning_y = reader.next('I'), reader.next('I')
    names = 'x_offset', 'y_offset', 'height', 'width'
    info.roi = SimpleNamespace(**{name: reader.next('I') for name in names})
    return info
