"""Where things really are: poses from Gazebo, and shapes from the world's file."""

import bisect
from xml.etree import ElementTree

import numpy as np
from gz_command import nanoseconds_of, pose_of
from scipy.spatial.transform import Rotation, Slerp

from gng_perception.geometry import inverse, make_pose, quaternion_of, transform


class History:
    """The messages of a Gazebo topic since time last ran backwards."""

    def __init__(self, gz, topic):
        self._entries, self.resets, self.received = [], 0, 0
        gz.subscribe(topic, self._add)

    def _add(self, message):
        stamp = nanoseconds_of(message)
        self.received += 1
        if stamp < self.newest:
            self._entries, self.resets = [], self.resets + 1
        if stamp > self.newest:
            self._entries.append((stamp, message))

    @property
    def newest(self):
        entries = self._entries
        return entries[-1][0] if entries else -1

    def spans(self, nanoseconds):
        entries = self._entries
        return len(entries) > 1 and entries[0][0] <= nanoseconds <= entries[-1][0]

    def pose_at(self, nanoseconds, pick):
        """The pose that `pick` takes from a message, interpolated."""
        entries = self._entries
        after = max(bisect.bisect_left(entries, nanoseconds, key=lambda entry: entry[0]), 1)
        stamps, messages = zip(*entries[after - 1 : after + 1], strict=True)
        first, second = (pose_of(pick(message)) for message in messages)
        share = (nanoseconds - stamps[0]) / (stamps[1] - stamps[0])
        turns = Rotation.from_quat([quaternion_of(first), quaternion_of(second)])
        position = first[:3, 3] + share * (second - first)[:3, 3]
        return make_pose(position, Slerp([0, 1], turns)(share).as_quat())


class Truth(History):
    def __init__(self, gz, world):
        super().__init__(gz, f'/world/{world.name}/pose/info')
        self._folder = world.path.parent
        self.models = {m.get('name'): m for m in ElementTree.parse(world.path).iter('model')}

    def pose(self, model, nanoseconds):
        # Models come before the links and visuals, which may bear the same names.
        return self.pose_at(nanoseconds, lambda m: next(p for p in m['pose'] if p['name'] == model))

    def link_pose(self, link, nanoseconds):
        """Of one of the arm's."""
        return self.pose('arm', nanoseconds) @ self.pose(link, nanoseconds)

    def distances(self, points, nanoseconds, models=None):
        """From each point to the nearest surface of these models, or of any."""
        each = []
        for name in models or self.models:
            local = transform(inverse(self.pose(name, nanoseconds)), points)
            for visual in self.models[name].iter('visual'):
                offset = _numbers(visual.findtext('pose', '0 0 0'))[:3]
                each.append(self._distances_to(visual.find('geometry')[0], local - offset))
        return np.min(each, axis=0)

    def _distances_to(self, shape, points):
        if shape.tag == 'sphere':
            return np.abs(np.linalg.norm(points, axis=1) - float(shape.findtext('radius')))
        if shape.tag == 'box':
            return _to_box(points, _numbers(shape.findtext('size')) / 2)
        section = np.column_stack([np.hypot(points[:, 0], points[:, 1]), points[:, 2]])
        if shape.tag == 'cylinder':
            radius, length = (float(shape.findtext(key)) for key in ('radius', 'length'))
            return _to_box(section, (radius, length / 2))
        # The one mesh is a cone, whose first two vertices are its tip and a point of its rim.
        lines = (self._folder / shape.findtext('uri')).read_text().splitlines()
        tip, rim, *_ = (_numbers(line[2:])[[0, 2]] for line in lines if line.startswith('v '))
        along = np.clip((section - tip) @ (rim - tip) / np.sum((rim - tip) ** 2), 0, 1)
        return np.linalg.norm(section - tip - along[:, None] * (rim - tip), axis=1)


def _numbers(text):
    return np.array(text.split(), float)


def _to_box(points, half_size):
    beyond = np.abs(points) - half_size
    return np.linalg.norm(np.maximum(beyond, 0), axis=1) - np.minimum(beyond.max(axis=1), 0)
