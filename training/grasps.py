"""Hands around the things of a random scene, and whether each would hold."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from holding import Surfaces, sampled
from scipy.spatial import cKDTree

from gng_perception import SceneModel
from gng_perception.geometry import inverse, length, make_pose, transform, unit
from gng_perception.geometry.boxes import fit_box
from gng_perception.grasping import Gripper
from gng_perception.grasping.candidates import find_candidates
from gng_perception.grasping.grasps import targets
from gng_perception.grasping.target import ON_SURFACE, Target
from gng_perception.grasping.view import View
from gng_perception.objects.scores import Score
from gng_perception.scene import SceneGraph, Segments
from gng_perception.shapes.sampling import subsample
from training import scenes
from training.camera import photograph
from training.network import fit_score
from training.things import Rng, turned

KINDS = [*[scenes.on_table] * 4, *[scenes.in_pieces, scenes.occluded] * 2, scenes.in_bin]
KINDS += [scenes.on_shelf]
UPDATES, HANDS, UNITS = 6, 50, (32, 4)
# Metres between the true points of things, and of the background; larger panels are left out.
FINE, COARSE, LARGEST_AREA = 0.002, 0.005, 5.0
# Metres by which the hand misses its pose.
JITTER = 0.002


@dataclass(frozen=True, eq=False)
class Example:
    graph: SceneGraph
    segments: Segments
    truth: Surfaces  # in the camera's frame too
    seed: int


def example(seed: int) -> Example:
    scene = scenes.Scene(np.random.default_rng(seed))
    KINDS[seed % len(KINDS)](scene)
    picture, model = photograph(scene), SceneModel()
    for _ in range(UPDATES):
        model.update(picture.points, colours=picture.colours, sensor_origin=(0, 0, 0))
    pieces = [p for p in scene.pieces if p.mesh.areas.sum() < (1 if p.label > 0 else LARGEST_AREA)]
    discs = [sampled(p.mesh, FINE if p.label > 0 else COARSE, scene.rng) for p in pieces]
    labels = np.repeat([p.label for p in pieces], [len(each) for each in discs]).astype(np.int16)
    points, normals = np.hsplit(np.vstack(discs), 2)
    normals = (normals @ scene.pose[:3, :3]).astype(np.float32)
    floor = np.append(scene.pose[2, :3], scene.floor - scene.pose[2, 3])
    truth = Surfaces(transform(inverse(scene.pose), points), normals, labels, floor)
    return Example(model.graph, model.segments, truth, seed)


def trials(each: Example) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each object, as unknown and sometimes as recalled: some hands' cues, and which hold."""
    rng, view = np.random.default_rng(each.seed), View.of(each.graph, each.segments)
    gripper = _any_gripper(rng) if each.seed % 3 == 0 else Gripper()
    for _, target in targets(view, (), gripper, None):
        truth = each.truth.around(target.box.pose[:3, 3], target.box.size.max() / 2 + 0.2)
        for shown in target, *_as_recalled(target, truth, rng):
            found = find_candidates(view, shown, gripper)
            rows = rng.permutation(len(found.poses))[:HANDS]
            poses = [make_pose(rng.normal(0, JITTER, 3)) @ pose for pose in found.poses[rows]]
            hands = zip(poses, found.openings[rows], strict=True)
            yield found.cues[rows], np.array([truth.held(*hand, gripper) > 0 for hand in hands])


def fit_holding(tables: list[tuple[np.ndarray, np.ndarray]]) -> Score:
    cues, holds = (np.concatenate(column) for column in zip(*tables, strict=True))
    return fit_score(cues, holds, np.ones(len(cues)), *UNITS)


def _any_gripper(rng: Rng) -> Gripper:
    opening, *finger = rng.uniform((0.04, 0.03, 0.01, 0.005), (0.14, 0.08, 0.03, 0.016))
    return Gripper(opening, *finger, rng.uniform((0.04, opening + 0.03, 0.04), (0.09, 0.22, 0.1)))


def _as_recalled(target: Target, truth: Surfaces, rng: Rng) -> list[Target]:
    """With the true shape, as far off as recall's poses are, if the segment is mostly one thing."""
    if rng.random() < 0.4 or not len(truth.points):
        return []
    tree = cKDTree(truth.points[::4], balanced_tree=False, compact_nodes=False)
    labels = truth.labels[::4][tree.query(target.points[target.seen][::4])[1]].clip(0)
    label = np.bincount(labels).argmax()
    if not label or np.mean(labels == label) < 0.85:
        return []
    rows = subsample(np.flatnonzero(truth.labels == label), 3000)
    middle, scale = truth.points[rows].mean(axis=0), rng.exponential(1)
    error = turned('xyz', rng.normal(0, 0.02 * scale, 3), middle + rng.normal(0, 0.0012 * scale, 3))
    points, normals = transform(error, truth.points[rows] - middle), truth.normals[rows]
    normals = unit(normals * np.sign(np.sum(normals * (points - middle), 1, keepdims=True)))
    others = np.concatenate([target.obstacles, target.points[target.seen]])
    others = others[cKDTree(points).query(others, distance_upper_bound=0.02)[0] > ON_SURFACE]
    up = target.support[:3] if length(target.support[:3]) else (0, 0, 1)
    shape = fit_box(points, up), points, normals @ error[:3, :3].T, np.ones(len(rows), bool)
    return [Target(target.observation, *shape, True, others)]
