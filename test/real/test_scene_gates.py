"""The scene on real recordings must not get worse. The bounds are a little under its figures."""

from itertools import islice

import numpy as np
import pytest
from driving import drive
from labelled import CLUTTER, osd_scenes, scores, table_scenes
from steadiness import steadiness
from street_scans import Scores, scene_method
from surfaces import fit

from gng_perception import SceneModel
from gng_perception.io.sources import open_source

UPDATES = 8


def overlap_f(scene, all_labelled=True):
    model = SceneModel()
    for _ in range(UPDATES):
        model.update(scene.points, colours=scene.colours)
    return scores(model.labels(scene.points), scene.truth, all_labelled)[0]


def test_the_objects_of_osd_are_segmented(data):
    assert np.mean([overlap_f(scene) for scene in osd_scenes(data, step=6)]) >= 0.955


@pytest.mark.parametrize(
    ('folder', 'step', 'least_f'),
    [
        ('ycbv', 5, 0.85),
        ('realsense', 1, 0.85),
        ('dexycb', 1, 0.8),
        ('hots', 6, 0.76),
        ('bin', 8, 0.72),
        ('stereo', 2, 0.915),
    ],
)
def test_the_labelled_objects_on_tables_are_segmented(data, folder, step, least_f):
    scenes = table_scenes(data / 'tables' / folder, step)
    assert np.mean([overlap_f(scene, all_labelled=folder == 'hots') for scene in scenes]) >= least_f


def test_things_in_bins_on_shelves_and_in_piles_are_segmented(data):
    sets = [table_scenes(data / 'tables' / name) for name in CLUTTER]
    means = [np.mean([overlap_f(scene, all_labelled=False) for scene in each]) for each in sets]
    assert np.mean(means) >= 0.74
    assert min(means) >= 0.5


@pytest.mark.parametrize(
    ('folder', 'ring_step', 'least_f1', 'least_vehicles', 'most_building'),
    [
        ('semantickitti', 1, 0.98, 0.92, 0.2),
        ('semantickitti', 4, 0.96, 0.85, 0.3),
        ('argoverse2', 1, 0.93, 0.85, None),  # which does not label buildings
    ],
)
def test_streets_are_told_into_ground_vehicles_and_buildings(
    data, folder, ring_step, least_f1, least_vehicles, most_building
):
    found = Scores(data / 'streets' / folder, scene_method, ring_step)
    assert found['ground F1'] >= least_f1
    assert found['vehicles'] >= least_vehicles
    if most_building is not None:
        assert found['building in objects'] <= most_building


def test_a_street_that_was_driven_along_is_whole_and_free_and_has_routes(data):
    found = drive(data / 'streets' / 'drive', scans=91)
    assert max(found.gaps) < 0.7
    assert sum(found.trails) < 20
    assert np.isfinite(found.detours).mean() > 0.75


def test_a_table_before_a_large_room_stays_a_support(data):
    (scene,), model, found = table_scenes(data / 'tables' / 'dexycb'), SceneModel(), []
    for _ in range(40):
        model.update(scene.points)
        found.append(scores(model.labels(scene.points), scene.truth, all_labelled=False)[0])
    assert min(found[UPDATES:]) >= 0.75


def test_the_objects_on_a_still_desk_are_steady(data):
    desk = steadiness(open_source(data / 'tum_desk'))
    assert desk.come_or_go <= 0.055
    assert desk.ids <= 2.5 * desk.objects


def test_the_graph_fits_a_desk_closely_within_its_nodes(data):
    learned = fit(list(islice(open_source(data / 'tum_desk'), 30)), view_nodes=1000)
    assert learned.error <= 0.0068
    assert learned.nodes <= 1100
