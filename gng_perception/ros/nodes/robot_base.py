"""The links of a robot that no joint moves, and its reach, from `robot_description` and tf2."""

from __future__ import annotations

import math

import numpy as np
from ament_index_python import get_package_share_directory
from std_msgs.msg import String

from gng_perception.formats.urdf import Collision, Layout, read_collisions, read_layout
from gng_perception.geometry.boxes import Box
from gng_perception.messages.cdr import Header
from gng_perception.ros.nodes.robot_description import LinkPoses
from gng_perception.ros.runtime.lifecycle import ManagedNode
from gng_perception.ros.runtime.output import LATCHED

HAND = 0.5  # metres beyond the last link's origin, for its shape and what it holds
# Metres. A longer mesh may be a cage, whose box would take in the whole table.
LARGEST_MESH = 1.0


class RobotBase:
    def __init__(self, node: ManagedNode, links: LinkPoses) -> None:
        self._links = links
        self._layout: Layout | None = None
        self._shapes: list[Collision] = []
        self.problem = ''
        self.needs_tf = False  # whether the base needs /tf as well as /tf_static
        node.subscribe(String, 'robot_description', self._read, LATCHED)

    @property
    def reach(self) -> float:
        return self._layout.reach + HAND if self._layout else math.inf

    def at(self, frame_id: str) -> tuple[np.ndarray, list[Box]] | None:
        """The root link's origin and the base's boxes in this frame, if they are known."""
        if not (layout := self._layout):
            return None
        poses = self._links.poses(sorted(layout.fixed_links), Header(frame_id, 0), 0)[0]
        self.needs_tf = layout.root not in poses or not self._links.is_static(layout.root, frame_id)
        if layout.root not in poses:
            return None
        boxes = [Box(poses[s.link] @ s.pose, s.size) for s in self._shapes if s.link in poses]
        return poses[layout.root][:3, 3], boxes

    def _read(self, message: String) -> None:
        try:
            layout = read_layout(message.data)
            shapes, problems = read_collisions(
                message.data, get_package_share_directory, layout.fixed_links
            )
            self._layout = layout
            self._shapes = [s for s in shapes if not (s.mesh and s.size.max() > LARGEST_MESH)]
        except (ValueError, ImportError) as error:
            problems = [str(error)]
        self.problem = f"a slab may reach into the robot's base: {problems[0]}" if problems else ''
