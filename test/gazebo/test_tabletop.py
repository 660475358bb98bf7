"""The nodes on the tabletop world's camera, against Gazebo's true poses."""

from dataclasses import dataclass

import numpy as np
import pytest
from relay import header_of
from simulation import LOST
from visualization_msgs.msg import Marker, MarkerArray

from gng_perception.geometry import look_at
from gng_perception.viz.pictures import Camera

WORLD = 'tabletop'
STORED = ['ball', 'box', 'can', 'cone']
# Results that may pass before the names are right.
PATIENCE = 60


@dataclass
class Sighting:
    """What recall said of one frame, by the true model that each object is nearest to."""

    stamp: int
    names: dict
    ids: dict
    errors: dict  # m, from the middle of the completed shape to the true one
    captions: list

    @property
    def is_right(self):
        expected = {'bar': ['unknown']} | {name: [name] for name in STORED}
        return self.names == expected and max(self.errors.values()) < 0.01


@pytest.fixture(scope='module')
def look(simulation):
    """Returns the next sighting. It reads the markers, which need no vision_msgs."""
    queue = simulation.newest(MarkerArray, 'shape_recall/markers')

    def next_sighting():
        def answered():
            return simulation.is_current(queue, lambda a: header_of((a.markers or [Marker()])[0]))

        simulation.next_cloud()
        simulation.bench.until(answered, simulation.next_cloud, LOST, wait_first=True)
        array, stamp = queue[-1], simulation.stamp
        shown = {(m.ns, m.id): m for m in array.markers if m.action == Marker.ADD}
        true = {name: simulation.truth.pose(name, stamp)[:3, 3] for name in [*STORED, 'bar']}
        sighting = Sighting(stamp, {}, {}, {}, [])
        for (namespace, key), marker in shown.items():
            at = marker.pose.position
            position = simulation.in_world(np.array([at.x, at.y, at.z]), header_of(marker))
            model = min(true, key=lambda name: np.linalg.norm((true[name] - position)[:2]))
            if namespace == 'names':
                sighting.names.setdefault(model, []).append(
                    'unknown' if marker.text == str(key) else marker.text
                )
                sighting.ids[model] = key
                sighting.captions.append((marker.text, position))
            else:
                sighting.errors[model] = np.linalg.norm(true[model] - position)
        return sighting

    return next_sighting


def settled(look, wanted=lambda sighting: True):
    for _ in range(PATIENCE):
        sighting = look()
        if sighting.is_right and wanted(sighting):
            return sighting
    pytest.fail(f'the last of {PATIENCE} results: {sighting}')


def ghosts(simulation, positions, stamp):
    """The nodes over 2 cm from any surface that the camera sees through.

    What the ball hides of its own wake is rightly remembered. An outline is known to a centimetre.
    """
    truth = simulation.truth
    eye = (truth.pose('camera', stamp) @ simulation.world.mounts['camera'])[:3, 3]
    others = [model for model in truth.models if model != 'camera']
    return [
        node.tolist()
        for node in positions[truth.distances(positions, stamp) > 0.02]
        if truth.distances(np.linspace(eye, node, 500), stamp, others).min() > 0.01
    ]


def test_stored_shapes_are_named_and_placed_within_a_centimetre_and_the_bar_is_unknown(
    simulation, look
):
    settled(look)
    sightings = [look() for _ in range(30)]
    graph, positions, _ = simulation.next_graph()
    camera = Camera(look_at((-0.78, 0, 1.28), (0, 0, 0.72)))
    simulation.save_picture(graph, positions, camera, sightings[-1].captions)

    assert [sighting for sighting in sightings if not sighting.is_right] == []
    for name in STORED:
        errors = [1000 * sighting.errors[name] for sighting in sightings]
        print(f'{name}: {np.median(errors):.1f} mm off, at worst {max(errors):.1f} mm')


def test_the_ball_keeps_its_id_round_its_circle_and_leaves_no_trail(simulation, look):
    first = sighting = settled(look)
    half_a_turn = 6.3e9
    while sighting.stamp < first.stamp + half_a_turn:
        sighting = look()
        assert sighting.ids['ball'] == first.ids['ball']
    start, end = (simulation.truth.pose('ball', s.stamp)[:3, 3] for s in (first, sighting))
    assert np.linalg.norm(end - start) > 0.1
    _, positions, stamp = simulation.next_graph()
    assert ghosts(simulation, positions, stamp) == []


def test_a_model_that_is_moved_is_followed_and_leaves_no_ghost(simulation, look):
    old = simulation.truth.pose('box', settled(look).stamp)[:3, 3]
    new = np.array([-0.15, 0.38, old[2]])

    def is_moved(stamp):
        return np.allclose(simulation.truth.pose('box', stamp)[:3, 3], new)

    def nodes_at(positions, middle):
        return np.sum(np.abs(positions - middle).max(axis=1) < 0.06)

    _, positions, stamp = simulation.next_graph()
    assert nodes_at(positions, old) > 10
    assert nodes_at(positions, new) == 0
    simulation.move('box', new)
    for _ in range(4):
        _, positions, stamp = simulation.next_graph()

    assert nodes_at(positions, new) > 10
    assert nodes_at(positions, old) == 0
    assert ghosts(simulation, positions, stamp) == []
    settled(look, lambda sighting: is_moved(sighting.stamp))


def test_the_nodes_wait_through_a_pause_and_carry_on(simulation, look):
    before = settled(look)
    statuses = simulation.bench.statuses('gng')
    simulation.bench.until(lambda: statuses and 'nothing has come' in statuses[-1].message)
    paused = simulation.time
    assert settled(look, lambda sighting: sighting.stamp > paused).ids == before.ids


def test_the_nodes_recover_from_a_reset(simulation, look):
    settled(look)
    simulation.reset()
    settled(look)
    _, positions, stamp = simulation.next_graph()
    assert ghosts(simulation, positions, stamp) == []
