"""What a 2-D detector says, from its serialised messages."""

from __future__ import annotations

from collections.abc import Mapping

from gng_perception.messages.cdr import Header, Reader
from gng_perception.messages.objects import COVARIANCE
from gng_perception.scene import ImageBox


def boxes_from_message(
    serialised: bytes, names: Mapping[str, str]
) -> tuple[Header, list[ImageBox]]:
    """Parse a vision_msgs/Detection2DArray. `names` maps numeric class ids to class names."""
    reader, boxes = Reader(serialised), []
    header = reader.header()
    for _ in range(reader.next('I')):
        reader.header()
        results = []
        for _ in range(reader.next('I')):
            results.append((reader.string(), reader.next('d')))
            reader.doubles(7 + COVARIANCE)
        (x, y, _, width, height), key = reader.doubles(5).tolist(), reader.string()
        category, score = max(results, key=lambda each: each[1], default=('', 1.0))
        if category := (category or key).strip():  # depthai puts the class in `id`
            corners = x - width / 2, y - height / 2, x + width / 2, y + height / 2
            boxes.append(ImageBox(names.get(category, category), score, *corners))
    return header, boxes


def class_names(serialised: bytes) -> dict[str, str]:
    """Parse a vision_msgs/LabelInfo into class names, keyed by class id as text."""
    reader = Reader(serialised)
    reader.header()
    return {str(reader.next('H')): reader.string() for _ in range(reader.next('I'))}
