"""The geometry that a motion planner gets for an object."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from gng_perception.geometry import inverse, length, make_pose, transform, unit, upright_pose
from gng_perception.geometry.boxes import CORNERS, Box
from gng_perception.shapes import Primitive, ScannedShape, ShapeMemory
from gng_perception.shapes.model import Model
from gng_perception.shapes.templates import Template
from gng_perception.world.objects import WorldObject, corners

# A mesh with more triangles is sent as voxel boxes, since it would slow every scene update.
MAX_TRIANGLES = 20_000
MIN_THICKNESS = 0.005  # metres; a box around a single face has no thickness of its own
# Metres. A smaller change is not sent: it is noise, and each message makes MoveIt recheck its path.
MIN_CHANGE = 0.003
# Metres. Tolerance on the box size, to check that the recall node used the same template.
TEMPLATE_SIZE_TOLERANCE = 1e-4


@dataclass(frozen=True, eq=False)
class Solid:
    """As a shape_msgs/SolidPrimitive."""

    kind: str
    dimensions: tuple[float, ...]  # a box's sides; a sphere's radius; else the height and radius
    pose: np.ndarray  # of its centre, in the body's frame


@dataclass(frozen=True, eq=False)
class Body:
    """As a moveit_msgs/CollisionObject: a template's primitive, mesh or voxels, or else boxes.

    Padded shapes are raised by the padding, so that they do not penetrate their support.
    """

    pose: np.ndarray
    box: Box  # without padding
    name: str = ''
    padding: float = 0.0
    template: Template | None = None
    model: Model | None = None
    parts: tuple[Box, ...] = ()  # in the world's frame; if given, they replace `box`

    @classmethod
    def of(cls, listed: WorldObject, memory: ShapeMemory, padding: float) -> Body:
        name = listed.name or ''
        for model in memory.models_of(name):
            if np.abs(model.box.size - listed.box.size).max() < TEMPLATE_SIZE_TOLERANCE:
                template, pose = memory.templates[name], listed.pose
                if isinstance(template, Primitive):  # MoveIt's origin is its centre, not its base
                    pose = pose @ make_pose((0, 0, template.dimensions[-1] / 2))
                return cls(pose, listed.box, name, padding, template, model)
        return cls(listed.box.pose, listed.box, name, padding)

    @classmethod
    def of_parts(cls, parts: Sequence[Box]) -> Body:
        return cls(parts[0].pose, parts[0], parts=tuple(parts))

    @property
    def underside(self) -> np.ndarray:
        """A level frame at the centre of the bottom face, in the body's frame."""
        axes, centre = self.box.pose[:3, :3], self.box.pose[:3, 3]
        upright = np.abs(axes[2]).argmax()
        x, y, _ = axes[:, int(upright == 0)]
        lowest = centre - (0, 0, self.box.size[upright] / 2)
        return inverse(self.pose) @ upright_pose(lowest, np.arctan2(y, x))

    @property
    def boxes(self) -> list[Box]:
        """The padded bounding boxes, in the world's frame."""
        lift = make_pose((0, 0, self.padding))
        return [
            Box(lift @ each.pose, np.maximum(each.size, MIN_THICKNESS) + 2 * self.padding)
            for each in self.parts or [self.box]
        ]

    @property
    def solids(self) -> list[Solid]:
        if not self.model:
            own = inverse(self.pose)
            return [Solid('box', tuple(each.size.tolist()), own @ each.pose) for each in self.boxes]
        if isinstance(self.template, Primitive):
            return [_padded_primitive(self.template, self._lift, self.padding)]
        return [] if self._mesh else _voxel_boxes(self.model, self._lift, self.padding)

    @property
    def meshes(self) -> list[ScannedShape]:
        """Padded as MoveIt pads a mesh, with each vertex moved away from the middle."""
        if not (self._mesh and self.model):
            return []
        vertices, triangles = self._mesh.mesh()
        outward = unit(vertices - self.model.box.pose[:3, 3])
        return [ScannedShape(transform(self._lift, vertices + self.padding * outward), triangles)]

    @property
    def _mesh(self) -> ScannedShape | None:
        shape = self.template
        if isinstance(shape, ScannedShape) and 0 < len(shape.triangles) <= MAX_TRIANGLES:
            return shape
        return None

    @property
    def _lift(self) -> np.ndarray:
        """The translation by `padding` along the world's z axis, in the body's frame."""
        return make_pose(self.pose[2, :3] * self.padding)

    def moved_to(self, other: Body) -> Body:
        return replace(self, pose=other.pose, box=Box(other.box.pose, self.box.size))

    def put_at(self, pose: np.ndarray) -> Body:
        step = pose @ inverse(self.pose)
        parts = tuple(each.moved(step) for each in self.parts)
        return replace(self, pose=pose, box=self.box.moved(step), parts=parts)

    def has_shape_of(self, other: Body) -> bool:
        """Whether the geometry is the same. Tipping over changes the padding and the underside."""
        own, theirs = ((e.name, e.model, e.padding, e.parts) for e in (self, other))
        if own != theirs or self.parts:
            return own == theirs
        tipped = (self.pose[2, :3] - other.pose[2, :3]) * (self.box.size.max() + 2 * self.padding)
        return bool(np.abs([self.box.size - other.box.size, tipped]).max() < 2 * MIN_CHANGE)

    def has_pose_of(self, other: Body) -> bool:
        """Whether no corner has moved noticeably. Always true of `parts`, which never move."""
        shift = (self.box.pose - other.box.pose)[:3]
        moves = CORNERS * self.box.size @ shift[:, :3].T + shift[:, 3]
        return bool(self.parts or length(moves).max() < MIN_CHANGE)


def bounds(solids: list[Solid], vertices: np.ndarray) -> Box:
    """The bounding box of a body's solids and mesh vertices, aligned with the body's frame."""
    points = [vertices]
    for solid in solids:
        size = np.array(solid.dimensions)
        if solid.kind != 'box':
            size = 2 * size[[0, 0, 0]] if solid.kind == 'sphere' else size[[1, 1, 0]] * (2, 2, 1)
        points.append(corners(Box(solid.pose, size)))
    low, high = np.vstack(points).min(axis=0), np.vstack(points).max(axis=0)
    return Box(make_pose((low + high) / 2), high - low)


def _padded_box(size: np.ndarray, pose: np.ndarray, padding: float) -> Solid:
    return Solid('box', tuple((np.maximum(size, MIN_THICKNESS) + 2 * padding).tolist()), pose)


def _padded_primitive(primitive: Primitive, lift: np.ndarray, padding: float) -> Solid:
    kind, radius, height = primitive.kind, primitive.dimensions[0] / 2, primitive.dimensions[-1]
    if kind == 'cone':  # scaled about the centre of its inscribed sphere
        scale = 1 + padding * (radius + np.hypot(radius, height)) / (radius * height)
        radius, height = float(scale * radius), float(scale * height)
    else:
        radius, height = radius + padding, height + 2 * padding
    pose = lift @ make_pose((0, 0, (height - primitive.dimensions[-1]) / 2 - padding))
    if kind == 'box':
        return _padded_box(np.array(primitive.dimensions), pose, padding)
    return Solid(kind, (radius,) if kind == 'sphere' else (height, radius), pose)


def _voxel_boxes(model: Model, lift: np.ndarray, padding: float) -> list[Solid]:
    """The model's occupied voxels, merged greedily into few boxes."""
    remaining, box, solids = model.grid.copy(), model.box, []
    cell = box.size / remaining.shape
    while remaining.any():
        low = np.array(np.unravel_index(remaining.argmax(), remaining.shape))
        high = low + 1
        for axis, step in enumerate(np.eye(3, dtype=int)):
            while (
                high[axis] < remaining.shape[axis]
                and remaining[tuple(map(slice, low, high + step))].all()
            ):
                high += step
        remaining[tuple(map(slice, low, high))] = False
        pose = lift @ box.pose @ make_pose((low + high) / 2 * cell - box.size / 2)
        solids.append(_padded_box((high - low) * cell, pose, padding))
    return solids
