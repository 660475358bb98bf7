"""Random clutter on tables and seats, in bins, on shelves and in rooms."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.ndimage import grey_dilation

from gng_perception.formats.mesh import Mesh
from gng_perception.geometry import look_at, make_pose, transform
from training import things
from training.things import Rng, Thing, box, loft, moved, ring, sheet, turned

# Metres: the side of a cell of the height map on which things come to rest, and half of the map's.
CELL, REACH = 0.005, 0.8
# Metres. Nothing comes to rest on what is higher.
HIGHEST = 0.16


@dataclass(frozen=True)
class Piece:
    mesh: Mesh
    label: int  # an object's is above 0, and that of a panel of the background below
    colour: np.ndarray
    frame: np.ndarray  # in which its print is laid out
    printed: bool = False
    finish: str = ''  # 'mirror', or 'dark' for no return


@dataclass
class Scene:
    rng: Rng
    pieces: list[Piece] = field(default_factory=list)
    pose: np.ndarray = field(default_factory=lambda: np.eye(4))  # of the camera
    floor: float = 0.0  # its z
    heights: np.ndarray = field(default_factory=lambda: np.zeros((2 * int(REACH / CELL),) * 2))

    def colour(self) -> np.ndarray:
        vivid, grey = self.rng.random(3) ** 1.5, self.rng.uniform(0.08, 0.95)
        return vivid + self.rng.choice([0, 0.3, 0.7, 0.95]) * (grey - vivid)

    def build(self, meshes: list[Mesh], solid: bool = False, finish: str = '') -> None:
        """Panels of one colour. Things rest on the `solid` ones."""
        colour, printed = self.colour(), self.rng.random() < 0.12
        for mesh in meshes:
            self.pieces.append(
                Piece(mesh, -1 - len(self.pieces), colour, np.eye(4), printed, finish)
            )
            if solid:
                self._stamp(mesh.sample(int(2 * mesh.areas.sum() / CELL**2) + 1, self.rng))

    def put(self, thing: Thing, pose: np.ndarray) -> None:
        label, colour, printed = (
            1 + len(self.pieces),
            self.colour(),
            self.rng.random() < thing.printed,
        )
        for mesh in thing.pieces:
            own = self.colour() if self.rng.random() < 0.3 else colour
            self.pieces.append(Piece(moved(mesh, pose), label, own, pose, printed))

    def drop(self, thing: Thing, half: np.ndarray, manner: str) -> None:
        """Within a rectangle: 'apart', 'close' to the others, on a 'stack', or on a 'pile'."""
        rng, rest = self.rng, np.eye(4)
        if rng.random() < thing.topples + 0.3 * (manner == 'pile') * bool(thing.topples):
            rest = turned(rng.choice(['x', 'x', 'y']), np.pi / 2)
        yaw = rng.uniform(0, 7) if rng.random() < 0.7 else np.pi / 2 * rng.integers(4)
        rest = turned('z', yaw) @ rest
        points = self._points(thing)
        rest = make_pose(-transform(rest, points).mean(axis=0)) @ rest
        points = transform(rest, points)
        few, room = rng.permutation(points)[:500], half - np.abs(points[:, :2]).max(axis=0)
        if room.min() < 0:
            return
        places = rng.uniform(-1, 1, (40, 2)) * room
        if manner == 'pile':
            places = 0.9 * places[:3].repeat(14, axis=0)[:40] + rng.normal(0, 0.006, (40, 2))
        tilts = rng.normal(0, 0.25, (40, 2)) * rng.random((40, 1)) * (manner == 'pile')
        poses = np.array([turned('xy', t, (*p, 0)) for t, p in zip(tilts, places, strict=True)])
        placed = few @ poses[:, :3, :3].transpose(0, 2, 1) + poses[:, None, :3, 3]
        under = self.heights[self._cells(placed)]
        poses[:, 2, 3] = lifts = (under - placed[..., 2]).max(axis=1)
        # How far most of it is over what is under it.
        gaps = lifts + few[:, 2].min() - np.median(under, axis=1)
        costs = {
            'apart': gaps + under.max(axis=1),
            'close': 20 * (gaps + under.max(axis=1)) + np.hypot(*places.T),
            'stack': 20 * gaps - (under.mean(axis=1) > 0.02),
            'pile': lifts,
        }[manner]
        best = costs.argmin()
        # Real things settle further than a height map lets them.
        poses[best, 2, 3] -= gaps[best].clip(0, 0.03) * rng.random() * 0.7
        if (manner == 'pile' or gaps[best] < 0.015) and under[best].max() < HIGHEST:
            self.put(thing, poses[best] @ rest)
            self._stamp(transform(poses[best], points))

    def pack(self, half: np.ndarray, count: int) -> None:
        """In rows, side by side, as groceries are."""
        rng, x, y, deepest, lying = self.rng, -half[0], -half[1], 0.0, self.rng.random()
        for _ in range(count):
            thing = rng.choice([things.carton, things.carton, things.can, things.bottle])(rng)
            pose = turned('x', np.pi / 2 * (rng.random() < lying))
            pose = turned('z', np.pi / 2 * rng.integers(4) + rng.normal(0, 0.06)) @ pose
            points = transform(pose, self._points(thing))
            low, size = points.min(axis=0), np.ptp(points, axis=0)
            if x + size[0] > half[0]:
                x, y, deepest = -half[0], y + 0.9 * deepest, 0.0
            if y + size[1] < half[1] and size[0] < 2 * half[0]:
                points += (shift := np.array([x, y, 0]) - low)
                lift = 0, 0, np.median(self.heights[self._cells(points)])
                self.put(thing, make_pose(shift + lift) @ pose)
                self._stamp(points + lift)
                x, deepest = x + size[0] + rng.uniform(-0.004, 0.004), max(deepest, size[1])

    def clutter(self, half: np.ndarray, count: int, manners: list[str]) -> None:
        manner = self.rng.choice(manners)
        if manner == 'rows':
            self.pack(half, 2 * count)
            return
        # Some piles are mostly of flat things.
        makers = things.SMALL + [things.book, things.bag, things.card] * self.rng.choice([0, 0, 5])
        for _ in range(count):
            thing = self.rng.choice(makers)(self.rng)
            self.drop(thing, half, manner if self.rng.random() < 0.8 else 'stack')

    def look(self, ranges: tuple, elevations: tuple, turn: float = np.pi, z: float = 0.04) -> None:
        """From random places in these spans, in metres and degrees."""
        rng = self.rng
        distance, up = rng.uniform(*ranges), np.radians(rng.uniform(*elevations))
        around, target = rng.uniform(-turn, turn), rng.normal((0, 0, z), 0.04 * distance)
        way = np.cos(up) * np.sin(around), -np.cos(up) * np.cos(around), np.sin(up)
        roll = rng.normal(0, 0.05) if rng.random() < 0.85 else rng.uniform(0, 7)
        self.pose = look_at(target + distance * np.array(way), target) @ turned('z', roll)

    def _points(self, thing: Thing) -> np.ndarray:
        counts = {mesh: int(1.5 * mesh.areas.sum() / CELL**2) + 9 for mesh in thing.pieces}
        return np.vstack([mesh.sample(count, self.rng) for mesh, count in counts.items()])

    def _cells(self, points: np.ndarray) -> tuple[np.ndarray, ...]:
        cells = ((points[..., :2] + REACH) / CELL).astype(int).clip(0, len(self.heights) - 1)
        return cells[..., 0], cells[..., 1]

    def _stamp(self, points: np.ndarray) -> None:
        tops = np.zeros_like(self.heights)
        np.maximum.at(tops, self._cells(points), points[:, 2])
        self.heights = np.maximum(self.heights, np.where(tops, tops, grey_dilation(tops, 2)))


def _room(scene: Scene, floor: float, clear: float, count: int) -> None:
    """A floor, walls, and large things at least `clear` from the middle."""
    rng, scene.floor = scene.rng, floor
    scene.build([box((12, 12, 0.1), (0, 0, floor - 0.1))])
    for yaw in np.arange(4) * np.pi / 2:
        away = clear + rng.exponential(1.0)
        if rng.random() < 0.6 and (turned('z', -yaw) @ scene.pose)[1, 3] < away - 0.3:
            scene.build([moved(box((12, 0.1, 3), (0, away + 0.05, floor)), turned('z', yaw))])
    taken = [scene.pose[:2, 3]]
    for angle, away in rng.uniform((0, clear + 0.4), (7, clear + 1.5), (count, 2)):
        place = (away if clear else 1.5 * away - 0.7) * np.array([np.cos(angle), np.sin(angle)])
        if np.hypot(*(np.array(taken) - place).T).min() > 0.85:
            taken.append(place)
            scene.put(
                rng.choice(things.LARGE)(rng), turned('z', rng.uniform(0, 7), (*place, floor))
            )


def _table(scene: Scene, half: np.ndarray) -> None:
    rng = scene.rng
    high, thick, leg = rng.uniform((0.35, 0.02, 0.03), (0.8, 0.07, 0.07))
    corners = np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]]) * (half - leg)
    legs = [box((leg, leg, high - thick), (*corner, -high)) for corner in corners]
    scene.build([box((*2 * half, thick), (0, 0, -thick), 0.004), *legs])
    if rng.random() < 0.8:
        _room(scene, -high, half.max(), rng.integers(4))


def on_table(scene: Scene) -> None:
    rng, half = scene.rng, scene.rng.uniform((0.22, 0.2), (0.8, 0.55))
    scene.look((0.45, 1.35), (15, 88))
    _table(scene, half)
    used = np.minimum(half, rng.uniform(0.15, 0.45))
    if rng.random() < 0.2:
        scene.drop(things.laptop(rng), half * 0.9, 'apart')
    scene.clutter(used, rng.integers(2, 15), ['apart', 'close', 'close', 'pile', 'pile', 'rows'])
    if rng.random() < 0.12:  # an arm that reaches in
        arm = things.tool(rng).pieces
        large = Thing([Mesh(3 * mesh.vertices, mesh.triangles) for mesh in arm])
        scene.put(
            large, turned('xyz', rng.uniform(0, 7, 3), rng.normal((0, 0, 0.4), (0.3, 0.3, 0.02)))
        )


def from_afar(scene: Scene) -> None:
    """A whole table with its legs, and little or nothing on it."""
    half = scene.rng.uniform((0.25, 0.25), (0.7, 0.6))
    scene.look((1.1, 2.4), (8, 45), z=-0.1)
    _table(scene, half)
    scene.clutter(half, scene.rng.integers(5), ['apart'])


def on_stand(scene: Scene) -> None:
    """A stool or a crate, which is a support since things stand on it."""
    rng = scene.rng
    wide, deep, high, leg = rng.uniform((0.28, 0.28, 0.3, 0.025), (0.5, 0.5, 0.6, 0.05))
    corners = np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]]) * 0.33 * min(wide, deep)
    legs = [box((leg, leg, high - 0.03), (*corner, -high)) for corner in corners]
    seat = things.lathe([0, wide / 2, wide / 2, 0], [-0.03, -0.03, 0, 0])
    tops = [[box((wide, deep, high), (0, 0, -high))], [seat, *legs]]
    scene.build([*tops, [box((wide, deep, 0.03), (0, 0, -0.03)), *legs]][rng.integers(3)])
    scene.clutter(np.array([wide, deep]) * 0.42, rng.integers(3, 7), ['apart'])
    scene.look((0.6, 1.4), (25, 70))
    _room(scene, -high, 0.5, 1)


def in_bin(scene: Scene) -> None:
    rng, half = scene.rng, scene.rng.uniform((0.16, 0.12), (0.33, 0.24))
    high, flare, lip, corner = rng.uniform((0.06, 0, 0.004, 0.002), (0.28, 0.05, 0.04, 0.06))
    flare, fillet = (0, 0.001) if rng.random() < 0.4 else (flare, corner / 2)
    widths = -fillet, -0.3 * fillet, 0, flare, flare + lip, flare + lip, flare + 0.003, 0.003
    heights = 0.005 + np.array(
        [0, 0.3 * fillet, fillet, high, high, high - 0.015, high - 0.015, -0.005]
    )
    outlines = [ring(*(half + width), corner + max(width, 0)) for width in widths]
    sides = [loft([o[k : k + 6] for o in outlines], heights) for k in (0, 5, 10, 15)]
    scene.build([loft([0 * outlines[0], outlines[0]], heights[[0, 0]]), *sides], solid=True)
    scene.look((0.45 + high, 1.2), (48, 90))
    if rng.random() < 0.5:
        _table(scene, half + rng.uniform(0.1, 0.4))
    elif rng.random() < 0.7:
        _room(scene, -rng.choice([0, 0.4]), 0.6, 1)
    scene.clutter(
        half - 0.012, rng.integers(3, 22), ['pile', 'pile', 'pile', 'close', 'rows', 'rows']
    )


def on_shelf(scene: Scene) -> None:
    rng = scene.rng
    wide, deep, high, board = rng.uniform((0.25, 0.25, 0.22, 0.005), (0.8, 0.45, 0.42, 0.025))
    walls = [
        box((board, deep, 3 * high), (x * (wide + board), 0, -high)) for x in (-1.5, -0.5, 0.5, 1.5)
    ]
    back = [box((3 * wide, board, 3 * high), (0, (deep + board) / 2, -high))] * (rng.random() < 0.8)
    scene.build(walls + back)
    boards = [box((3 * wide, deep, board), (0, 0, k * high - board)) for k in (-1, 0, 1, 2)]
    scene.build(boards, finish=rng.choice(['', '', 'mirror']))
    scene.build([box((3 * wide, 0.005, 0.03), (0, -deep / 2, k * high - 0.025)) for k in (0, 1)])
    for side in (each for each in (-1, 1) if rng.random() < 0.6):  # a book that leans
        tall, lean = rng.uniform(0.6, 0.95) * high, rng.uniform(0.05, 0.4)
        foot = side * (wide / 2 - tall * np.sin(lean) - 0.01), rng.normal(0, 0.03), 0
        scene.put(Thing([box((0.012, 0.7 * tall, tall))], 0, 0.8), turned('y', side * lean, foot))
    scene.clutter(
        np.array([wide / 2 - 0.04, deep / 2]), rng.integers(2, 9), ['apart', 'close', 'rows']
    )
    scene.look((0.4, 1.0), (0, 28), 0.5, high / 3)
    _room(scene, -high - rng.uniform(0, 0.8), 1.3, 0)


def on_seat(scene: Scene) -> None:
    rng, half = scene.rng, scene.rng.uniform((0.25, 0.24), (0.6, 0.35))
    u, v = np.meshgrid(*[np.sin(np.linspace(-np.pi / 2, np.pi / 2, 25))] * 2)
    bulge = rng.uniform(-0.02, 0.04) * (1 - u * u) * (1 - v * v)
    cushion = np.dstack([u, v, 0.08 * ((1 - u**12) * (1 - v**12)) ** 0.3 + bulge]) * (*half, 1)
    rounding, lean, tall = rng.uniform((0.02, 0, 0.25), (0.08, 0.35, 0.5))
    back = moved(
        box((2 * half[0] + 0.2, 0.16, tall), rounding=rounding),
        turned('x', -lean, (0, half[1] + 0.07, 0)),
    )
    arms = [
        box((0.12, 2 * half[1], 0.55), (x * (half[0] + 0.05), 0, -0.3), rounding) for x in (-1, 1)
    ]
    base = box((*2 * half, 0.3), (0, 0, -0.3), 0.02)
    scene.build([sheet(cushion), back, base, *arms[: rng.integers(3)]], solid=True)
    scene.clutter(half - 0.04, rng.integers(4, 18), ['apart', 'close', 'close', 'rows'])
    scene.look((0.65, 1.5), (15, 65), 0.9, 0.12)
    _room(scene, -0.35, half.max() + 0.3, 1)


def in_room(scene: Scene) -> None:
    scene.look((1.4, 3.2), (8, 45), z=0.3)
    _room(scene, 0, 0, scene.rng.integers(4, 12))
    if scene.rng.random() < 0.3:
        scene.clutter(np.full(2, 0.75), 5, ['apart'])


def occluded(scene: Scene) -> None:
    """A few large things, seen from low down, so that one cuts another in two."""
    rng = scene.rng
    scene.look((0.55, 1.1), (15, 50))
    _table(scene, rng.uniform(0.35, 0.7, 2))
    for _ in range(rng.integers(2, 7)):
        thing = rng.choice([things.carton, things.book, things.vessel, things.can, things.bottle])(
            rng
        )
        scale = rng.uniform(1, 1.6)
        large = replace(thing, pieces=[Mesh(scale * m.vertices, m.triangles) for m in thing.pieces])
        scene.drop(large, np.full(2, 0.24), rng.choice(['apart', 'close', 'stack', 'pile']))


def cut_in_two(scene: Scene) -> None:
    """Wide things, each with a slim one right before it or lying across it."""
    rng = scene.rng
    scene.look((0.6, 1.1), (20, 55), 0.2)
    _table(scene, rng.uniform(0.45, 0.7, 2))
    for x in [(0,), (-0.19, 0.19)][rng.integers(2)]:
        size, yaw = rng.uniform((0.14, 0.04, 0.04), (0.32, 0.15, 0.2)), rng.normal(0, 0.4)
        lying = moved(
            things.lathe([0, *[size[2] / 3] * 2, 0], size[0] * np.array([0, 0, 1, 1])),
            turned('y', np.pi / 2, (-size[0] / 2, 0, size[2] / 3)),
        )
        # Some are two things that meet behind the slim one.
        sizes = (
            [size]
            if rng.random() < 0.8
            else [size * (0.45, *rng.uniform(0.7, 1.3, 2)) for _ in 'lr']
        )
        for own, shift in zip(sizes, [0] if len(sizes) == 1 else [-0.28, 0.28], strict=True):
            mesh = (
                lying
                if len(sizes) == 1 and rng.random() < 0.15
                else box(own, (shift * size[0], 0, 0))
            )
            scene.put(Thing([mesh], 0, 0.7), turned('z', yaw, (x, 0.08, 0)))
        slim, ahead = rng.uniform((0.03, 0.03, 0.12), (0.09, 0.09, 0.25)), rng.uniform(0.01, 0.06)
        slim[2] += size[2]
        round_ = things.lathe([0, slim[0] / 2, slim[0] / 2, 0], [0, 0, slim[2], slim[2]])
        place = turned(
            'z', rng.uniform(0, 7), (x + rng.normal(0, 0.02), 0.03 - size[1] / 2 - ahead, 0)
        )
        across = turned(
            'xz', (np.pi / 2, rng.normal(0, 0.4)), (x, 0.08 + slim[2] / 2, size[2] + slim[1] / 2)
        )
        mesh = box(slim) if rng.random() < 0.5 else round_
        scene.put(Thing([mesh], 0, 0.7), place if rng.random() < 0.7 else across)


def in_pieces(scene: Scene) -> None:
    """Things that look like several: vessels, tools, bottles and laptops."""
    rng = scene.rng
    scene.look((0.5, 1.1), (22, 60))
    _table(scene, rng.uniform(0.4, 0.7, 2))
    for _ in range(rng.integers(4, 10)):
        maker = rng.choice(
            [*[things.vessel] * 5, things.tool, things.tool, things.bottle, things.laptop]
        )
        thing, scale = maker(rng), 1 if maker is things.laptop else rng.uniform(1, 1.5)
        large = replace(thing, pieces=[Mesh(scale * m.vertices, m.triangles) for m in thing.pieces])
        scene.drop(large, np.full(2, 0.36), rng.choice(['apart', 'apart', 'close']))


def cropped(scene: Scene) -> None:
    """Things whose support is filtered away."""
    scene.look((0.5, 1.3), (10, 80))
    scene.clutter(np.full(2, 0.3), scene.rng.integers(1, 8), ['apart', 'close'])


KINDS = [
    *[on_table, in_bin] * 7,
    *[occluded, cut_in_two, in_pieces] * 4,
    *[on_shelf, in_room] * 3,
    *[on_seat] * 2,
    *[from_afar, on_stand] * 3,
    cropped,
]


def random_scene(seed: int) -> Scene:
    scene = Scene(np.random.default_rng(seed))
    KINDS[seed % len(KINDS)](scene)
    return scene
