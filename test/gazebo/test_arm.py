"""The list of objects while an arm carries its camera over a table, against their true poses."""

from dataclasses import dataclass
from importlib.util import find_spec

import numpy as np
import pytest
from needs import ros_package
from relay import header_of
from simulation import LAUNCHED

from gng_perception.geometry import inverse, look_at, transform
from gng_perception.ros.runtime.output import LATCHED
from gng_perception.viz.pictures import Camera

WORLD = 'arm'
ARGUMENTS = ['planning_scene:=true'] if find_spec('moveit_msgs') else []
NAMES = {'ball': 'ball', 'bar': 'unknown', 'box': 'box', 'can': 'can', 'cone': 'cone'}
LAP = 12.6e9
# The tangents of half the camera's field of view, across and up.
FIELD = np.tan(0.7) * np.array([1, 0.75])


@dataclass
class Listed:
    id: int
    name: str
    centre: np.ndarray
    last_seen: int


def vector(value):
    return np.array([value.x, value.y, value.z])


@pytest.fixture(scope='module')
def look(simulation):
    """Returns the named list after one more cloud. The arm has been round once before."""

    def from_core():
        simulation.next_cloud()
        return [
            Listed(each.id, each.name or 'unknown', each.box.pose[:3, 3], each.nanoseconds)
            for each in simulation.pipeline.named_objects
        ]

    def from_node():
        simulation.next_cloud()
        simulation.bench.until(lambda: simulation.is_current(lists))
        return [
            Listed(
                int(each.id),
                each.results[0].hypothesis.class_id,
                vector(each.bbox.center.position),
                header_of(each).nanoseconds,
            )
            for each in lists[-1].detections
        ]

    if LAUNCHED:
        kind = ros_package('vision_msgs.msg').Detection3DArray
        lists = simulation.newest(kind, 'shape_recall/objects', qos=LATCHED)
    end = simulation.next_cloud() + LAP
    while simulation.next_cloud() < end:
        assert_nothing_on_the_arm(simulation)
    return from_node if LAUNCHED else from_core


def assert_nothing_on_the_arm(simulation):
    """All else is over 2 cm from it, but for the table at its foot."""
    truth, stamp, positions = simulation.truth, simulation.stamp, simulation.graph()[1]
    assert positions[truth.distances(positions, stamp) > 0.02].tolist() == [], stamp


def by_model(simulation, listed, models=NAMES):
    """Each of these models has one entry, and there is no other."""
    true = {name: simulation.truth.pose(name, simulation.stamp)[:3, 3] for name in models}
    nearest = [min(true, key=lambda name: np.linalg.norm(true[name] - e.centre)) for e in listed]
    assert sorted(nearest) == sorted(models), (simulation.stamp, listed)
    return dict(zip(nearest, listed, strict=True)), true


def is_in_view(simulation, point):
    pose = simulation.truth.link_pose('camera', simulation.stamp)
    ahead, *across = transform(inverse(pose), point)
    return bool((np.abs(across) < FIELD * ahead).all())


def test_every_object_is_listed_within_5_mm_also_out_of_view_and_the_arm_is_not(simulation, look):
    first, end = by_model(simulation, look())[0], simulation.stamp + LAP
    errors, unseen = {name: [] for name in NAMES}, dict.fromkeys(NAMES, 0)
    while simulation.stamp < end:
        entries, true = by_model(simulation, look())
        assert_nothing_on_the_arm(simulation)
        for name, entry in entries.items():
            assert (entry.id, entry.name) == (first[name].id, NAMES[name]), simulation.stamp
            errors[name].append(1000 * np.linalg.norm(entry.centre - true[name]))
            unseen[name] = max(unseen[name], (simulation.stamp - entry.last_seen) / 1e9)

    captions = [(entry.name, entry.centre) for entry in entries.values()]
    viewpoint = Camera(look_at((0, -1.4, 2.0), (0, 0, 0.72)))
    simulation.save_picture(*simulation.graph(), viewpoint, captions)
    for name, each in errors.items():
        print(
            f'{name}: {np.median(each):.1f} mm off, at worst {max(each):.1f} mm; '
            f'out of view for {unseen[name]:.1f} s'
        )
    assert max(map(max, errors.values())) < 5
    assert min(unseen.values()) > 3


@pytest.mark.skipif(not LAUNCHED, reason='it needs tf2')
def test_each_named_object_has_a_frame_under_its_middle(simulation, look):
    messages = simulation.newest(ros_package('tf2_msgs.msg').TFMessage, 'tf', 100)
    entries, true = by_model(simulation, look())

    def frames():
        found = {t.child_frame_id.split('/')[-1]: t for m in messages for t in m.transforms}
        return {name: each for name, each in found.items() if name.startswith('object_')}

    sent = simulation.bench.until(frames, look)
    assert len(sent) == 4
    for name in set(NAMES) - {'bar'}:
        frame = sent[f'object_{name}_{entries[name].id}']
        assert frame.header.frame_id == 'world'
        assert vector(frame.transform.translation) == pytest.approx(
            [*true[name][:2], 0.72], abs=5e-3
        )


def test_an_object_that_is_taken_away_unseen_goes_within_a_second_of_its_place_being_seen(
    simulation, look
):
    place, end = simulation.truth.pose('can', simulation.stamp)[:3, 3], simulation.stamp + LAP
    while simulation.stamp - by_model(simulation, look())[0]['can'].last_seen < 1e9:
        assert simulation.stamp < end
    simulation.move('can', (3, 3, 0.06))

    def has_can():
        return any(np.linalg.norm(each.centre - place) < 0.05 for each in look())

    taken = simulation.stamp
    for _ in range(10):
        assert has_can()
    while not is_in_view(simulation, place):
        look()
    seen = simulation.stamp
    assert seen > taken + 1e9
    while has_can():
        assert simulation.stamp < seen + 1e9
    print(f'\ngone {(simulation.stamp - seen) / 1e9:.1f} s after the middle of its place was seen')
    by_model(simulation, look(), set(NAMES) - {'can'})


@pytest.mark.skipif(not (LAUNCHED and ARGUMENTS), reason='it needs ros_gz and moveit_msgs')
def test_the_planning_scene_has_the_table_and_follows_the_objects(simulation, look):
    kind = ros_package('moveit_msgs.msg').CollisionObject
    changes = simulation.bench.collect(kind, 'collision_object', 100)
    simulation.bench.until(lambda: changes)

    def bodies(prefix):
        last = {change.id: change for change in changes if change.id.startswith(prefix)}
        return {key: each for key, each in last.items() if each.operation != kind.REMOVE}

    def wait_until_in_step():
        listed = {f'gng_object_{each.id}': each for each in look()}
        simulation.bench.until(lambda: bodies('gng_object').keys() == listed.keys())
        for key, body in bodies('gng_object').items():
            assert vector(body.pose.position)[:2] == pytest.approx(listed[key].centre[:2], abs=5e-3)
        return {each.name for each in listed.values()}

    assert 'ball' in wait_until_in_step()
    simulation.bench.until(lambda: bodies('gng_support'))
    simulation.move('ball', (3, -3, 0.045))
    end = simulation.stamp + LAP
    while 'ball' in [each.name for each in look()]:
        assert simulation.stamp < end
    assert 'ball' not in wait_until_in_step()
