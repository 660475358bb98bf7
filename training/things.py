"""Random household things and furniture, as meshes with z up. Sizes are in metres."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from gng_perception.formats.mesh import Mesh
from gng_perception.geometry import frame_around, make_pose, transform, unit

Rng = np.random.Generator


@dataclass(frozen=True)
class Thing:
    pieces: list[Mesh]  # each has a colour of its own
    topples: float = 0.5  # how often it lies on its side
    printed: float = 0.3  # and how often it has labels


def moved(mesh: Mesh, pose: np.ndarray) -> Mesh:
    return Mesh(transform(pose, mesh.vertices), mesh.triangles)


def turned(axes: str, angles: object, shift: object = (0, 0, 0)) -> np.ndarray:
    return make_pose(shift, Rotation.from_euler(axes, angles).as_quat())


def sheet(grid: np.ndarray) -> Mesh:
    """The surface through (rows, columns, 3) points."""
    rows = np.arange(grid[..., 0].size).reshape(grid.shape[:2])
    a, b, c, d = rows[:-1, :-1], rows[1:, :-1], rows[1:, 1:], rows[:-1, 1:]
    triangles = np.concatenate([np.dstack([a, b, c]), np.dstack([a, c, d])])
    return Mesh(grid.reshape(-1, 3), triangles.reshape(-1, 3))


def ring(half_x: float, half_y: float, radius: float) -> np.ndarray:
    """The closed outline of a rectangle with round corners."""
    quarters = np.repeat(np.arange(4), 5)
    angles = (quarters + np.tile(np.linspace(0, 1, 5), 4)) * np.pi / 2
    signs = np.array([[1, 1], [-1, 1], [-1, -1], [1, -1]])[quarters]
    outline = signs * (half_x - radius, half_y - radius)
    outline += radius * np.column_stack([np.cos(angles), np.sin(angles)])
    return np.vstack([outline, outline[:1]])


def loft(outlines: list[np.ndarray], heights: object) -> Mesh:
    levels = np.broadcast_to(np.reshape(heights, (-1, 1, 1)), (len(outlines), len(outlines[0]), 1))
    return sheet(np.dstack([outlines, levels]))


def box(size: object, bottom: object = (0, 0, 0), rounding: float = 0.001) -> Mesh:
    x, y, z = np.asarray(size, float)
    r, angles = min(rounding, 0.49 * min(x, y, z)), np.linspace(0, np.pi / 2, 4)
    side = [ring(x / 2 - cut, y / 2 - cut, r - cut) for cut in r - r * np.sin(angles)]
    rises = r - r * np.cos(angles)
    outlines = [0 * side[0], *side, *side[::-1], 0 * side[0]]
    return moved(loft(outlines, [0, *rises, *(z - rises[::-1]), z]), make_pose(bottom))


def lathe(radii: object, heights: object, squeeze: float = 1.0) -> Mesh:
    angles = np.linspace(0, 2 * np.pi, 25)
    circle = np.column_stack([np.cos(angles), squeeze * np.sin(angles)])
    return loft([radius * circle for radius in np.ravel(radii)], heights)


def tube(path: np.ndarray, radii: object) -> Mesh:
    """Around a curve, and closed at its ends."""
    along, angles = unit(np.gradient(path, axis=0)), np.linspace(0, 2 * np.pi, 11)[:, None]
    bend = np.cross(along[0], along[1])
    aside = unit(bend) if np.linalg.norm(bend) > 1e-6 else frame_around(along[0])[:, 0]
    around = np.cos(angles) * aside + np.sin(angles) * np.cross(along, aside)[:, None]
    grid = path[:, None] + np.reshape(radii, (-1, 1, 1)) * around
    return sheet(np.concatenate([0 * grid[:1] + path[0], grid, 0 * grid[:1] + path[-1]]))


def rod(start: object, end: object, radius: float) -> Mesh:
    return tube(np.linspace(start, end, 8), radius * np.sqrt([0.4, 0.9, 1, 1, 1, 1, 0.9, 0.4]))


def arc(radius: float, angle: float) -> np.ndarray:
    angles = np.linspace(-angle / 2, angle / 2, 14)
    return radius * np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])


def carton(rng: Rng) -> Thing:
    size = rng.uniform((0.05, 0.025, 0.05), (0.17, 0.08, 0.22)) * rng.choice([0.7, 1, 1, 1.3])
    return Thing([box(size, rounding=rng.choice([0.001, 0.002, 0.015]))], 0.55, 0.8)


def book(rng: Rng) -> Thing:
    return Thing([box(rng.uniform((0.15, 0.1, 0.008), (0.35, 0.22, 0.04)))], 0.0, 0.8)


def card(rng: Rng) -> Thing:
    """Or a blister pack."""
    size = rng.uniform((0.07, 0.05, 0.003), (0.2, 0.14, 0.012))
    blister = box(size * (0.6, 0.7, 0) + (0, 0, 0.02), (0.1 * size[0], 0, 0), 0.008)
    return Thing([box(size), blister][: rng.integers(1, 3)], 0.0, 0.9)


def can(rng: Rng) -> Thing:
    radius, height = rng.uniform((0.02, 0.03), (0.055, 0.17))
    lid = lathe([0.99 * radius, 0.9 * radius, 0], height + np.array([0.003, 0.001, 0.001]))
    return Thing([lathe([0, radius, radius, 0], [0, 0, height, height]), lid], 0.4, 0.8)


def bottle(rng: Rng) -> Thing:
    radius, height, neck, shoulder = rng.uniform((0.025, 0.1, 0.25, 0.5), (0.055, 0.24, 0.7, 0.9))
    radii = radius * np.array([0, 0.9, 1, rng.uniform(0.8, 1.05), 1, (1 + neck) / 1.8, neck])
    shares = [0, 0, 0.06, shoulder / 2, shoulder, (1 + shoulder) / 2, 1]
    body = lathe(radii, height * np.array(shares), rng.choice([1, 0.75, 0.55]))
    cap = lathe([neck * radius] * 2 + [0], height + np.array([-0.01, 0.025, 0.025]))
    return Thing([body, cap], 0.45, 0.7)


def vessel(rng: Rng) -> Thing:
    """A mug, a jug, a bowl or a plate."""
    kind = rng.choice(4, p=[0.4, 0.1, 0.35, 0.15])
    radius, height, foot = (
        rng.uniform(0.75, 1.25, 3)
        * [
            (0.042, 0.09, 0.75),
            (0.065, 0.2, 0.75),
            (0.075, 0.055, 0.45),
            (0.11, 0.02, 0.55),
        ][kind]
    )
    shares = np.linspace(0, 1, 6)
    wall = radius * (foot + (1 - foot) * shares ** rng.uniform(0.4, 1))
    radii = [0, *wall, *(wall[::-1] - 0.004), 0]
    pieces = [lathe(radii, [0, *height * shares, *(height * shares[::-1]).clip(0.004), 0.004])]
    if kind < 2 and rng.random() < 0.8:
        handle = tube(arc(0.33 * height, 3.6), np.full(14, 0.07 * height))
        pieces.append(moved(handle, turned('x', np.pi / 2, (radius, 0, height / 2))))
    return Thing(pieces, 0.1 * (kind < 2), 0.15)


def fruit(rng: Rng) -> Thing:
    angles, (radius, stretch, pear) = (
        np.linspace(0, np.pi, 12),
        rng.uniform((0.02, 0.8, 0), (0.05, 1.4, 0.3)),
    )
    radii = radius * np.sin(angles) * (1 + pear * np.cos(angles))
    return Thing([lathe(radii, radius * stretch * (1 - np.cos(angles)))], 0.5, 0.05)


def bent(rng: Rng) -> Thing:
    """A banana, a pen or a roll of tape."""
    if (kind := rng.random()) < 0.25:
        radius, height = rng.uniform((0.035, 0.015), (0.06, 0.05))
        return Thing(
            [lathe(radius * np.array([0.7, 1, 1, 0.7, 0.7]), [0, 0, height, height, 0])], 0.1
        )
    angle, span, radius = rng.uniform((0.05, 0.1, 0.006), (2.0 if kind < 0.7 else 0.1, 0.24, 0.02))
    return Thing(
        [tube(arc(span / angle, angle), radius * np.sin(np.linspace(0.3, 2.8, 14)) ** 0.4)], 0, 0.1
    )


def tool(rng: Rng) -> Thing:
    """A body with limbs: a drill, a clamp or a toy."""
    long, thick = rng.uniform((0.05, 0.008), (0.17, 0.03))
    pieces = [rod((-long / 2, 0, 0), (long / 2, 0, 0), thick)]
    for _ in range(rng.integers(1, 5)):
        start = np.array([rng.uniform(-0.5, 0.5) * long, 0, 0])
        end = start + unit(rng.normal(0, (0.7, 1, 0.2))) * rng.uniform(0.03, 0.11)
        pieces.append(rod(start, end, max(thick * rng.uniform(0.4, 1), 0.005)))
        if rng.random() < 0.25:
            size = thick * rng.uniform(1.5, 3, 3)
            pieces.append(box(size, end - (0, 0, size[2] / 2), thick / 2))
    return Thing(pieces, 0.25, 0.1)


def bag(rng: Rng) -> Thing:
    size = rng.uniform((0.08, 0.06, 0.02), (0.24, 0.16, 0.06))
    u, v = np.meshgrid(np.linspace(-1, 1, 20), np.linspace(-1, 1, 20))
    waves = rng.normal(0, 4, (6, 3))
    creases = sum(np.sin(a * u + b * v + c) for a, b, c in waves) * rng.uniform(0.02, 0.1)
    top = ((1 - u**4) * (1 - v**4)) ** 0.6 * (1 + creases)
    both = np.concatenate([np.dstack([u, v, top]), np.dstack([u, v, -0.4 * top])[::-1]])
    return Thing([sheet(both * size * (0.5, 0.5, 0.7))], 0, 0.8)


def laptop(rng: Rng) -> Thing:
    wide, deep, thick = rng.uniform((0.26, 0.18, 0.012), (0.38, 0.26, 0.025))
    hinge = turned('x', rng.uniform(-0.6, 0), (0, deep / 2, thick / 2))
    return Thing([box((wide, deep, thick)), moved(box((wide, 0.007, deep)), hinge)], 0, 0.5)


def chair(rng: Rng) -> Thing:
    side, seat, back, leg = rng.uniform((0.38, 0.4, 0.3, 0.025), (0.5, 0.5, 0.5, 0.05))
    corners = np.array([[1, 1, 0], [1, -1, 0], [-1, 1, 0], [-1, -1, 0]]) * (side - leg) / 2
    pieces = [box((leg, leg, seat + back * (corner[1] > 0)), corner) for corner in corners]
    gap = rng.choice([0, 0.15])
    pieces.append(box((side, 0.03, back - gap), (0, (side - leg) / 2, seat + gap), 0.01))
    return Thing([box((side, side, 0.04), (0, 0, seat - 0.02), 0.015), *pieces], 0, 0)


def person(rng: Rng) -> Thing:
    pieces = [box((0.38, 0.24, 0.65), (0, 0, 0.82), 0.1), rod((0, 0, 1.45), (0, 0, 1.72), 0.09)]
    for side in -1, 1:
        pieces.append(rod((0.1 * side, 0, 0.9), (0.13 * side, rng.normal(0, 0.15), 0), 0.075))
        pieces.append(rod((0.22 * side, 0, 1.4), (0.3 * side, rng.normal(0, 0.2), 0.85), 0.045))
    return Thing(pieces, 0, 0.1)


def bulky(rng: Rng) -> Thing:
    """A large carton, barrel, ball or cone."""
    size = rng.uniform(0.25, 1.1) * rng.uniform(0.6, 1, 3)
    if rng.random() < 0.6:
        return Thing([box(size, rounding=0.003)], 0, 0.4)
    radius, angles = 0.35 * size[0], np.linspace(0, np.pi, 12)
    if rng.random() < 0.3:
        return Thing([lathe(radius * np.sin(angles), radius * (1 - np.cos(angles)))], 0, 0.1)
    return Thing(
        [lathe([0, radius, radius * rng.choice([1, 1, 0.05]), 0], [0, 0, size[2], size[2]])], 0
    )


Maker = Callable[[Rng], Thing]
SMALL: list[Maker] = [
    *[carton] * 6,
    *[can, bottle, vessel] * 3,
    *[fruit, bent, tool] * 2,
    book,
    bag,
]
LARGE: list[Maker] = [*[bulky] * 4, chair, chair, person]
