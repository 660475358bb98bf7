"""What `shape_recall_node` publishes, as serialised messages."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from gng_perception.geometry import inverse, make_pose, transform
from gng_perception.io.cdr import Header, Marker, Shape, point_cloud
from gng_perception.io.object_messages import objects_message
from gng_perception.shapes import Detection
from gng_perception.viz.palette import object_colours
from gng_perception.world import WorldObject

UNKNOWN_GREY = (0.75, 0.75, 0.75, 1.0)
CELL_OPACITY = 0.45


def detections_message(header: Header, detections: Sequence[Detection]) -> bytes:
    """A vision_msgs/Detection3DArray. Each detection has one result, which may be `unknown`."""
    objects = [WorldObject.of(found, header.nanoseconds) for found in detections]
    return objects_message(header, objects)


def occupancy_message(header: Header, detections: Sequence[Detection]) -> bytes:
    """A PointCloud2 of the completed shapes' cells, with each one's object id and edge length."""
    cells = [found.cells for found in detections]
    counts = np.array([len(each) for each in cells], int)
    fields = {
        'label': np.array([found.object_id for found in detections], np.uint32).repeat(counts),
        'size': np.array([found.cell_size for found in detections], np.float32).repeat(counts),
    }
    return point_cloud(header, np.vstack([np.empty((0, 3)), *cells]), fields)


def recall_markers(detections: Sequence[Detection]) -> list[Marker]:
    """The namespaces `names`, for every object, and `cells`, for those that have a name."""
    markers = []
    for found in detections:
        key, box = found.object_id % 2**31, found.box
        red, green, blue, _ = colour = tuple(object_colours(key)) if found.name else UNKNOWN_GREY
        height = 0.1 * np.sqrt(max(box.size.max(), 0.05))
        rise = np.abs(found.up @ box.pose[:3, :3]) @ box.size / 2 + 2 * height
        above = make_pose(box.pose[:3, 3] + rise * found.up)
        text = '\n'.join(found.label.split())  # RViz draws a space very wide
        markers.append(Marker('names', key, Shape.TEXT, (0, 0, height), colour, above, text=text))
        if found.name:
            cells, scale = transform(inverse(box.pose), found.cells), (0.85 * found.cell_size,) * 3
            faint = red, green, blue, CELL_OPACITY
            markers.append(Marker('cells', key, Shape.CUBE_LIST, scale, faint, box.pose, cells))
    return markers
