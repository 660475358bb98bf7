"""What `shape_recall_node` publishes, as serialised messages."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from gng_perception.messages.cdr import Header, point_cloud
from gng_perception.messages.objects import objects_message
from gng_perception.shapes import Detection
from gng_perception.world import WorldObject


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
