"""The hands that fit around one object, and the cues by which they are scored."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from gng_perception.geometry import dot, length, unit
from gng_perception.geometry.boxes import distances_outside
from gng_perception.grasping._hands import antipodal_pairs, place_hands
from gng_perception.grasping.gripper import Gripper
from gng_perception.grasping.target import Target
from gng_perception.grasping.view import View
from gng_perception.shapes.sampling import subsample

# So many points of the surface are tried as a contact, and so many pairs are kept.
SEEDS, PAIRS = 150, 48
# A closing direction within this sine of a face of the object's box is turned into that face.
SNAP = 0.2
# Metres behind a surface from which a place is hidden by it.
HIDDEN = 0.015
# Where the hand is looked up in the cloud, as shares of the boxes of its fingers and its palm.
_ON_FINGER = np.array([[x, 0.5, z] for x in (0, 1) for z in (0.3, 1)])
_ON_PALM = np.array([[x, y, z] for x in (0, 1) for y in (0, 0.5, 1) for z in (0.5, 1)])
# And before the palm's middle, where a part of the object that gave no return would meet it.
_AHEAD = np.array([[0.5, y, z] for y in (0.45, 0.55) for z in (1, 1.05, 1.1)])


@dataclass(frozen=True, eq=False)
class Candidates:
    poses: np.ndarray
    openings: np.ndarray
    levers: np.ndarray  # how far the object's middle is beside the fingers, or off their line
    cues: np.ndarray


def find_candidates(view: View, target: Target, gripper: Gripper) -> Candidates:
    """They touch nothing that was seen, and enter no space that another thing hides."""
    up, middle = target.support[:3], target.box.pose[:3, 3]
    sight = unit(middle - view.viewpoint.position)
    poses, openings, fit = place_hands(
        np.concatenate([target.points, target.obstacles]),
        target.normals,
        target.seen.view(np.uint8),
        _pairs(target, gripper.opening),
        -up if up.any() else sight,
        target.support,
        gripper,
    )
    blocked, unseen = _unseen(view, target, gripper, poses, openings)
    closing, approach, offsets = poses[:, :3, 1], poses[:, :3, 2], middle - poses[:, :3, 3]
    off_line = length(offsets - dot(offsets, approach)[:, None] * approach)
    offsets += gripper.finger_length / 3 * approach
    levers = np.maximum(length(offsets - np.outer(offsets @ view.up, view.up)), off_line)
    directions = approach @ up, np.abs(closing @ up), approach @ sight, np.abs(closing @ sight)
    seen = target.observation
    errors = seen.noise + 2e-4, seen.waviness + 2e-4, seen.segment.distance
    scales = np.log([*errors, *np.sort(target.box.size + 0.005)])
    share_seen = target.seen.sum() / (len(target.seen) + 1)
    whole = *scales, share_seen, target.recalled, bool(seen.resting_on)
    cues = np.column_stack([fit, unseen, *directions, off_line, np.tile(whole, (len(poses), 1))])
    return Candidates(*(each[~blocked] for each in (poses, openings, levers, cues)))


def _pairs(target: Target, opening: float) -> np.ndarray:
    """The middle, the axis and the width of each."""
    points, normals, axes = target.points, target.normals, target.box.pose[:3, :3]
    seeds = subsample(np.arange(len(points)), SEEDS)
    partners = antipodal_pairs(points, normals, seeds, opening)
    first, second = subsample(np.column_stack([seeds, partners])[partners >= 0], PAIRS).T
    local = unit(normals[first] - normals[second]) @ axes
    closing = unit(local * (np.abs(local) > SNAP)) @ axes.T
    widths = np.abs(dot(points[first] - points[second], closing))
    return np.column_stack([(points[first] + points[second]) / 2, closing, widths])


def _unseen(
    view: View, target: Target, gripper: Gripper, poses: np.ndarray, openings: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Whether each hand goes behind another thing; and how much of it is in the object's own
    shadow, or where the sensor had no return."""
    (left, right, palm), shares = gripper.boxes(0, True), (_ON_FINGER, _ON_FINGER, _ON_PALM, _AHEAD)
    boxes = zip((left, right, palm, palm), shares, strict=True)
    probes = np.concatenate([low + (high - low) * each for (low, high), each in boxes])
    parts = np.eye(4).repeat([len(each) for each in shares], axis=0)
    sides = parts @ (-0.5, 0.5, 0, 0)
    places = probes @ poses[:, :3, :3].transpose(0, 2, 1) + poses[:, None, :3, 3]
    places += (openings[:, None] * sides)[..., None] * poses[:, None, :3, 1]
    beyond = view.depths_beyond(places)
    hidden = beyond < -HIDDEN
    ends = places[hidden] + beyond[hidden][:, None] * unit(places[hidden] - view.viewpoint.position)
    by_others = np.zeros_like(hidden)
    by_others[hidden] = distances_outside(target.box.pose, target.box.size, ends) > HIDDEN
    cues = np.array([beyond < 0, hidden, np.isnan(beyond)]) @ (parts / parts.sum(axis=0))
    cues[..., :2].sort()
    return by_others @ (1 - parts[:, 3]) > 0, np.hstack(list(cues))
