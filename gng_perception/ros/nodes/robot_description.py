"""The robot's body at the time of a cloud, from `robot_description` and tf2."""

from __future__ import annotations

import threading
from collections.abc import Callable, Collection
from functools import lru_cache

import numpy as np
from ament_index_python import get_package_share_directory
from std_msgs.msg import String

from gng_perception.messages.cdr import Header
from gng_perception.ros.runtime.lifecycle import ManagedNode
from gng_perception.ros.runtime.output import LATCHED
from gng_perception.ros.runtime.poses import PoseLookup
from gng_perception.sensing.body import PlacedBody, RobotBody, find_prefix

MAX_NAMED = 4  # the most links or shapes named in one message


class LinkPoses:
    """The poses of a robot's links, whose frames may have a prefix."""

    def __init__(self, node: ManagedNode, lookup: PoseLookup) -> None:
        self._lookup, self._find_prefix = lookup, lru_cache(find_prefix)
        self._namespace = f'{node.get_namespace()}/'.lstrip('/')
        self.prefix = ''  # of the last lookup

    def poses(
        self,
        links: Collection[str],
        header: Header,
        timeout: float,
        prefix: str = '',
        stream: str = '',
    ) -> tuple[dict[str, np.ndarray], list[str]]:
        """Return what `PoseLookup.link_poses` does. An empty `prefix` is inferred from TF."""
        own, tried = (header.frame_id, self._namespace), None
        for _ in range(2):  # the first lookup may be what brings the frames in
            start = prefix or self._find_prefix(tuple(links), self._lookup.frames, own)
            if start != tried:
                frames, tried = [start + link for link in links], start
                poses, late = self._lookup.link_poses(frames, header, timeout, stream)
        self.prefix = start
        return {frame.removeprefix(start): pose for frame, pose in poses.items()}, late

    def is_static(self, link: str, frame_id: str) -> bool:
        return self._lookup.is_static(self.prefix + link, frame_id)


class RobotDescription:
    def __init__(self, node: ManagedNode, poses: Callable[[], PoseLookup]) -> None:
        """`poses` is called only once a description arrives, so without one TF is not read."""
        self._node, self._make_poses = node, poses
        self._urdf = self._read_urdf = ''
        self._lock = threading.Lock()  # for parsing the URDF, which holds up all clouds
        self._body: RobotBody | None = None
        self._reading_problem = self._placing_problem = ''
        node.subscribe(String, 'robot_description', self._receive, LATCHED)

    @property
    def problems(self) -> list[str]:
        return [
            f"the robot's body may be learned: {problem}"
            for problem in (self._reading_problem, self._placing_problem)
            if problem
        ]

    def at(self, header: Header, padding: float, timeout: float, prefix: str) -> PlacedBody | None:
        """As much of the body as can be placed in the header's frame."""
        with self._lock:
            if self._urdf != self._read_urdf:
                self._read(self._urdf)
            if not (body := self._body):
                return None
        poses, late = self._links.poses(body.links, header, timeout, prefix)
        self._placing_problem = ''
        if missing := [link for link in body.links if link not in poses]:
            self._placing_problem = (
                f'no transform leads from {_first_few(missing)} to {header.frame_id!r}. '
                'Publish it, give the frame_prefix, or set filter_body to false'
            )
        elif late:
            self._placing_problem = f"{_first_few(late)} had no transform at the cloud's stamp"
        return body.at(poses, padding)

    def _receive(self, message: String) -> None:
        try:
            self._links = LinkPoses(self._node, self._make_poses())
            self._urdf = message.data
        except ValueError as error:
            self._reading_problem = str(error)

    def _read(self, urdf: str) -> None:
        """Parse the URDF. If it is invalid, the previous body stays in use."""
        self._read_urdf = urdf
        try:
            self._body = RobotBody(urdf, get_package_share_directory)
            problems = self._body.problems
            self._node.get_logger().info(f"the robot's body has {len(self._body.links)} links")
        except (ValueError, ImportError) as error:
            problems = [str(error)]
        self._reading_problem = f'robot_description: {_first_few(problems)}' if problems else ''


def _first_few(names: list[str]) -> str:
    more = len(names) - MAX_NAMED
    return ', '.join(names[:MAX_NAMED]) + f' and {more} more' * (more > 0)
