"""What segmentation gets to see of a random scene, with the truth."""

from __future__ import annotations

from copy import deepcopy
from dataclasses import dataclass, replace
from unittest.mock import patch

import numpy as np

from gng_perception import SceneModel
from gng_perception.geometry import make_pose
from gng_perception.objects.patches import Patches
from training.camera import photograph
from training.scenes import random_scene

UPDATES = 5


@dataclass(frozen=True, eq=False)
class Example:
    patches: Patches
    labels: np.ndarray  # the scene's true ones: of objects above 0, of background panels below
    counts: np.ndarray  # (nodes, labels): how many pixels of each label each node owns


def example(seed: int) -> Example | None:
    """A third of them have a pose, and two sevenths no colour."""
    scene = random_scene(seed)
    if not scene.pieces:
        return None
    picture, model = photograph(scene), SceneModel()
    pose = make_pose((0, 0, -scene.floor)) @ scene.pose if scene.rng.random() < 0.35 else None
    colours = picture.colours if seed % 7 > 1 else None
    with patch.object(Patches, 'of', wraps=Patches.of) as cut:
        for number in range(1, 2 * UPDATES):
            cut.reset_mock()
            model.update(picture.points, None, pose, colours=colours, sensor_origin=(0, 0, 0))
            if number >= UPDATES and cut.called:
                break
        else:
            return None
    graph, chosen, surfaces, scan = cut.call_args.args
    kept = replace(scan, image=scan.image.frozen(), voxels=None)
    patches = Patches.of(deepcopy(graph), chosen, surfaces, kept)
    ownership, rows = model._last.ownership, scan.samples_of(picture.points)
    owners = np.append(np.where(ownership.on_plane, -1, ownership.owners), -1)[rows]
    labels, truth = np.unique(picture.labels, return_inverse=True)
    counts = np.zeros((len(graph) + 1, len(labels)), np.float32)
    np.add.at(counts, (owners, truth), 1)
    return Example(patches, labels, counts[patches.rows]) if len(patches.edges) > 20 else None
