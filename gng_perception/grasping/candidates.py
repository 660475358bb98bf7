"""Collision-free gripper poses around one object, and the features that score them."""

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

# How many surface points are tried as a first contact, and how many antipodal pairs are kept.
SEEDS, PAIRS = 150, 48
# A closing direction within this sine of a face of the object's box is made parallel to that face.
SNAP = 0.2
# Metres. A point further than this behind a return is occluded.
OCCLUSION_DEPTH = 0.015
# Probe points for the visibility test, as fractions of the finger and palm boxes.
_ON_FINGER = np.array([[x, 0.5, z] for x in (0, 1) for z in (0.3, 1)])
_ON_PALM = np.array([[x, y, z] for x in (0, 1) for y in (0, 0.5, 1) for z in (0.5, 1)])
# Probes in front of the palm, which a part of the object that gave no return would hit.
_AHEAD = np.array([[0.5, y, z] for y in (0.45, 0.55) for z in (1, 1.05, 1.1)])


@dataclass(frozen=True, eq=False)
class Candidates:
    poses: np.ndarray
    openings: np.ndarray
    levers: np.ndarray  # metres from the grasp to the object's centre: the lever arm of its weight
    cues: np.ndarray


def find_candidates(view: View, target: Target, gripper: Gripper) -> Candidates:
    """The poses that touch no seen point, and enter no space that another object occludes."""
    up, middle = target.support[:3], target.box.pose[:3, 3]
    view_direction = unit(middle - view.viewpoint.position)
    poses, openings, fit = place_hands(
        np.concatenate([target.points, target.obstacles]),
        target.normals,
        target.seen.view(np.uint8),
        _pairs(target, gripper.opening),
        -up if up.any() else view_direction,
        target.support,
        gripper,
    )
    blocked, unseen = _visibility(view, target, gripper, poses, openings)
    closing, approach, offsets = poses[:, :3, 1], poses[:, :3, 2], middle - poses[:, :3, 3]
    off_line = length(offsets - dot(offsets, approach)[:, None] * approach)
    offsets += gripper.finger_length / 3 * approach
    levers = np.maximum(length(offsets - np.outer(offsets @ view.up, view.up)), off_line)
    directions = (
        approach @ up,
        np.abs(closing @ up),
        approach @ view_direction,
        np.abs(closing @ view_direction),
    )
    seen = target.observation
    errors = seen.noise + 2e-4, seen.waviness + 2e-4, seen.segment.distance
    scales = np.log([*errors, *np.sort(target.box.size + 0.005)])
    share_seen = target.seen.sum() / (len(target.seen) + 1)
    object_cues = *scales, share_seen, target.recalled, bool(seen.resting_on)
    cues = np.column_stack(
        [fit, unseen, *directions, off_line, np.tile(object_cues, (len(poses), 1))]
    )
    return Candidates(*(each[~blocked] for each in (poses, openings, levers, cues)))


def _pairs(target: Target, opening: float) -> np.ndarray:
    """Antipodal pairs of contacts, as rows of midpoint, closing axis and width."""
    points, normals, axes = target.points, target.normals, target.box.pose[:3, :3]
    seeds = subsample(np.arange(len(points)), SEEDS)
    partners = antipodal_pairs(points, normals, seeds, opening)
    first, second = subsample(np.column_stack([seeds, partners])[partners >= 0], PAIRS).T
    local = unit(normals[first] - normals[second]) @ axes
    closing = unit(local * (np.abs(local) > SNAP)) @ axes.T
    widths = np.abs(dot(points[first] - points[second], closing))
    return np.column_stack([(points[first] + points[second]) / 2, closing, widths])


def _visibility(
    view: View, target: Target, gripper: Gripper, poses: np.ndarray, openings: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A mask of the poses that another object occludes, and each pose's visibility features.

    The features are the shares of each part's probes that are behind a return, occluded, or in a
    direction with no return.
    """
    (left, right, palm), shares = gripper.boxes(0, True), (_ON_FINGER, _ON_FINGER, _ON_PALM, _AHEAD)
    boxes = zip((left, right, palm, palm), shares, strict=True)
    probes = np.concatenate([low + (high - low) * each for (low, high), each in boxes])
    parts = np.eye(4).repeat([len(each) for each in shares], axis=0)
    sides = parts @ (-0.5, 0.5, 0, 0)
    places = probes @ poses[:, :3, :3].transpose(0, 2, 1) + poses[:, None, :3, 3]
    places += (openings[:, None] * sides)[..., None] * poses[:, None, :3, 1]
    beyond = view.depths_beyond(places)
    hidden = beyond < -OCCLUSION_DEPTH
    ends = places[hidden] + beyond[hidden][:, None] * unit(places[hidden] - view.viewpoint.position)
    by_others = np.zeros_like(hidden)
    by_others[hidden] = distances_outside(target.box.pose, target.box.size, ends) > OCCLUSION_DEPTH
    cues = np.array([beyond < 0, hidden, np.isnan(beyond)]) @ (parts / parts.sum(axis=0))
    cues[..., :2].sort()
    return by_others @ (1 - parts[:, 3]) > 0, np.hstack(list(cues))
