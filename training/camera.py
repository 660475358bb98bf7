"""A scene as a random colour and depth camera sees it, with the faults that real ones have."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import open3d as o3d
from scipy import ndimage

from gng_perception.formats.depth import Intrinsics
from gng_perception.geometry import dot, inverse, transform, unit
from training.scenes import Piece, Scene
from training.things import Rng


@dataclass(frozen=True, eq=False)
class Picture:
    """A row for each pixel."""

    points: np.ndarray
    colours: np.ndarray
    labels: np.ndarray  # as of `Piece`


class _Caster:
    def __init__(self, pieces: list[Piece]) -> None:
        self._scene = o3d.t.geometry.RaycastingScene(1)
        for piece in pieces:
            self._scene.add_triangles(
                piece.mesh.vertices.astype(np.float32), piece.mesh.triangles.astype(np.uint32)
            )

    def cast(self, starts: np.ndarray, rays: np.ndarray) -> tuple[np.ndarray, ...]:
        """The lengths of ray to each hit, its piece or -1, and its normal toward the start."""
        hits = self._scene.cast_rays(_rays(starts, rays), nthreads=1)
        normals = np.nan_to_num(hits['primitive_normals'].numpy())
        normals *= -np.sign(dot(normals, rays))[:, None]
        return hits['t_hit'].numpy(), hits['geometry_ids'].numpy().astype(np.int32), normals

    def blocked(self, starts: np.ndarray, rays: np.ndarray, reach: float) -> np.ndarray:
        return self._scene.test_occlusions(_rays(starts, rays), 0.003, reach, nthreads=1).numpy()


def _rays(starts: np.ndarray, rays: np.ndarray) -> np.ndarray:
    return np.hstack(np.broadcast_arrays(starts, rays)).astype(np.float32)


def photograph(scene: Scene) -> Picture:
    rng, caster, eye = scene.rng, _Caster(scene.pieces), scene.pose[:3, 3]
    shape = (240, 320) if rng.random() < 0.4 else (330, 440)
    focal = shape[1] * rng.uniform(0.72, 1.25)
    intrinsics = Intrinsics(focal, focal, shape[1] / 2, shape[0] / 2)
    rays = intrinsics.points(np.ones(shape)) @ scene.pose[:3, :3].T
    depths, hit, normals = caster.cast(eye, rays)
    places = eye + np.where(hit < 0, 50, depths)[:, None] * rays
    labels = np.array([piece.label for piece in scene.pieces] + [0])[hit]
    paint = _paint(scene, hit, places)

    lost = (hit < 0) | (depths > 5)
    if is_real := rng.random() < 0.85:
        projector = eye + rng.uniform(0.02, 0.09) * scene.pose[:3, 0]
        lost |= caster.blocked(places, projector - places, 1)
        lost |= -dot(normals, unit(rays)) < rng.uniform(0, 0.3)
        dark = np.append(rng.random(len(scene.pieces)) < 0.1, False)[hit]
        lost |= _waves(shape, 5, rng).ravel() > np.where(dark, 0.3, rng.uniform(1.8, 4))
    # A mirror shows what is over it, or gives no return.
    rows = np.flatnonzero(np.array([p.finish == 'mirror' for p in scene.pieces] + [False])[hit])
    if len(rows):
        bounced = rays[rows] - 2 * dot(rays[rows], normals[rows])[:, None] * normals[rows]
        further, shown, _ = caster.cast(places[rows] + 0.001 * normals[rows], bounced)
        mirrored = np.array([piece.colour**2.2 for piece in scene.pieces])[shown]
        paint[rows] = 0.2 * paint[rows] + 0.4 * mirrored
        depths[rows] += np.minimum(further, 1)
        lost[rows] |= further > rng.uniform(0, 0.2)
    colours = _lit(paint, caster, places, normals, eye, shape, rng)
    depth = np.where(hit < 0, 6, depths).reshape(shape)
    lost, labels = lost.reshape(shape), labels.reshape(shape)
    if is_real:
        # Outlines are ragged, and the colour is a little off the depth.
        shifts = np.array([_waves(shape, 1.5, rng) for _ in 'yx']) * rng.uniform(0, 0.8)
        taken = np.rint(np.indices(shape) + shifts).astype(int)
        taken = tuple(axis.clip(0, side - 1) for axis, side in zip(taken, shape, strict=True))
        depth, lost, labels = _distorted(depth, rng)[taken], lost[taken], labels[taken]
        colours = np.roll(colours, np.rint(rng.normal(0, 1.2, 2)).astype(int), (0, 1))
    depth = depth + rng.normal(0, 1, shape) * depth**2 * rng.uniform(0.0002, 0.002)
    points = intrinsics.points(np.where(lost, 0, depth))
    return Picture(points, colours.reshape(-1, 3), labels.ravel())


def _waves(shape: tuple[int, int], pixels: float, rng: Rng) -> np.ndarray:
    """Smooth noise with a deviation of 1."""
    coarse = rng.normal(size=[int(side / pixels / 2) + 3 for side in shape])
    waves = ndimage.zoom(coarse, 2 * pixels, order=1)[: shape[0], : shape[1]]
    return waves / waves.std()


def _distorted(depth: np.ndarray, rng: Rng) -> np.ndarray:
    """With creases and small steps smoothed over, ripples, a warp, and whole disparities."""
    blurred = ndimage.gaussian_filter(depth, rng.uniform(0.4, 3.2))
    step = rng.uniform(0.004, 0.025) * depth
    depth = depth + (blurred - depth) * np.exp(-(((blurred - depth) / step) ** 4))
    ripples = _waves(depth.shape, rng.uniform(1.5, 5), rng) * 0.003 * rng.random() ** 2
    depth = depth + depth**2 * (ripples + _waves(depth.shape, 50, rng) * rng.uniform(0, 0.002))
    disparity = rng.choice([350, 700, 1e5])
    return disparity / np.maximum(np.rint(disparity / depth), 1)


def _paint(scene: Scene, hit: np.ndarray, places: np.ndarray) -> np.ndarray:
    rng, colours = scene.rng, np.zeros((len(hit), 3))
    for number, piece in enumerate(scene.pieces):
        rows = np.flatnonzero(hit == number)
        own = np.tile(piece.colour, (len(rows), 1))
        if piece.printed and len(rows):
            local = transform(inverse(piece.frame), places[rows])
            size, inks = np.ptp(local, axis=0).max(), [scene.colour() for _ in range(3)]
            for _ in range(rng.integers(1, 20)):
                half = size * rng.choice([0.04, 0.1, 0.25, 2], 3) * rng.uniform(0.6, 1.4, 3)
                own[(np.abs(local - rng.choice(local)) < half).all(axis=1)] = rng.choice(inks)
        colours[rows] = own
    return colours**2.2


def _lit(
    colours: np.ndarray,
    caster: _Caster,
    places: np.ndarray,
    normals: np.ndarray,
    eye: np.ndarray,
    shape: tuple[int, int],
    rng: Rng,
) -> np.ndarray:
    """By a lamp that casts shadows and glints, and by a sky that creases are hidden from."""
    lamp, sky = unit(eye + rng.normal((0, 0, 0.7), 0.5)), rng.uniform(0.3, 0.9)
    facing = (normals @ lamp).clip(0) * ~caster.blocked(places, lamp, 0.6)
    scattered = unit(normals + unit(rng.normal(size=normals.shape)))
    open_sky = 1 - 0.8 * caster.blocked(places + 0.001 * normals, scattered, 0.1)
    light = ndimage.gaussian_filter((sky * open_sky + (1 - sky) * facing).reshape(shape), 1.5)
    light *= np.exp(rng.uniform(0, 0.3) * _waves(shape, 50, rng))
    glints = dot(normals, unit(lamp + unit(eye - places))).clip(0) ** 60 * rng.uniform(0, 0.3)
    image = colours.reshape(*shape, 3) * light[..., None] + glints.reshape(*shape, 1)
    image *= rng.uniform(0.8, 1.2, 3) * rng.uniform(0.4, 2)
    image = 255 * ndimage.gaussian_filter(image, (0.6, 0.6, 0)) ** (1 / 2.2)
    return (image + rng.normal(0, 3, image.shape)).clip(0, 255).astype(np.uint8)
