import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from plain_gng import PlainGas
from scipy.spatial.distance import cdist

from gng_perception.gas import GasParameters
from gng_perception.gas._learner import Learner
from gng_perception.gas._network import Network


def started(points):
    network = Network()
    network.add(points[:2])
    network.link(np.array([[0, 1]], np.intc))
    return network, Learner(network)


def awkward_points(rng, kind, count):
    points = rng.normal(size=(count, 3))
    return {
        'blob': points,
        'line': points * (1, 0, 0),
        'lattice': np.round(2 * points),
        'lidar': points * (1, 1, 0.01) * np.exp(2 * rng.normal(size=(count, 1))),
        'far': points * 0.01 + 4e6,
        'tiny': points * 1e-12,
    }[kind]


KINDS = st.sampled_from(['blob', 'line', 'lattice', 'lidar', 'far', 'tiny'])


@pytest.mark.parametrize('insertion', ['largest_error', 'longest_edge'])
@pytest.mark.parametrize('error_memory', [1, 50])
def test_the_compiled_step_matches_the_plain_one(insertion, error_memory):
    parameters = GasParameters(
        max_nodes=60,
        insertion=insertion,
        insertion_interval=20,
        max_edge_age=2,
        error_memory=error_memory,
    )
    points = np.random.default_rng(1).random((6000, 3)) * (1, 1, 0.2)
    points[3000:] += (0.6, 0, 0)
    network, learner = started(points)
    plain = PlainGas(points[:2], parameters)

    for row, sample in enumerate(points):
        learner.learn(points, np.array([row]), parameters, parameters.max_nodes)
        plain.step(sample)

    assert network.next_id > 61, 'some nodes should have been stranded on the way'
    np.testing.assert_allclose(network.positions(), plain.positions, atol=1e-12)
    assert set(map(tuple, network.edges().tolist())) == plain.edges()


def test_a_sorted_batch_matches_plain_steps_in_the_same_order():
    parameters, rng = GasParameters(max_nodes=80, insertion_interval=40), np.random.default_rng(2)
    points = rng.random((6000, 3)) * (1, 1, 0.2)
    network, learner = started(points)
    plain, reordered = PlainGas(points[:2], parameters), 0
    while learner.steps < 5000:
        batch = rng.choice(len(points), 4 * len(network), replace=False)  # one sweep
        learner.learn(points, batch, parameters, parameters.max_nodes)
        visited = learner.last_sweep()
        assert sorted(visited.tolist()) == sorted(points[batch].tolist())
        reordered += (visited != points[batch]).any()
        for sample in visited:
            plain.step(sample)

    assert reordered > 10
    np.testing.assert_allclose(network.positions(), plain.positions, atol=1e-12)
    assert set(map(tuple, network.edges().tolist())) == plain.edges()


def test_ids_do_not_repeat_when_the_count_wraps():
    points = np.random.default_rng(0).random((30, 3))
    network, _ = started(points)
    network.add(points[2:10])
    network.remove(np.array([3, 4]))
    network.next_id = 2**32 - 2
    network.add(points[10:16])
    assert network.ids()[8:].tolist() == [2**32 - 2, 2**32 - 1, 4, 5, 11, 12]


@given(seed=st.integers(0, 1000), kind=KINDS, rate=st.sampled_from([0.05, 0.5, 1.0]))
def test_the_search_equals_brute_force_while_nodes_come_move_and_go(seed, kind, rate):
    rng = np.random.default_rng(seed)
    parameters = GasParameters(winner_rate=rate, insertion_interval=7, max_edge_age=10)
    network, learner = started(awkward_points(rng, kind, 2))
    for _ in range(4):
        points = awkward_points(rng, kind, 500)
        learner.learn(points, rng.integers(500, size=1500), parameters, 400)
        queries = np.vstack([points, points[:50] + 30 * (points[50:100] - points[:50])])
        distances = cdist(queries, network.positions())
        pairs = network.nearest_two(queries)
        assert (pairs[:, 0] != pairs[:, 1]).all()
        np.testing.assert_allclose(
            np.take_along_axis(distances, pairs, axis=1), np.sort(distances)[:, :2], rtol=1e-8
        )
        horizon = np.median(np.sort(distances)[:, 1])
        found = np.take_along_axis(distances, network.nearest_two(queries, horizon), axis=1)
        np.testing.assert_allclose(
            found.clip(max=horizon), np.sort(distances)[:, :2].clip(max=horizon), rtol=1e-8
        )
        network.remove(np.arange(2, len(network), 5))


@given(seed=st.integers(0, 1000), kind=KINDS, age=st.integers(1, 50))
def test_every_edge_is_known_at_both_ends(seed, kind, age):
    rng = np.random.default_rng(seed)
    points = awkward_points(rng, kind, 300)
    network, learner = started(points)
    parameters = GasParameters(insertion_interval=10, max_edge_age=age)
    learner.learn(points, rng.integers(300, size=3000), parameters, 100)

    ends = [(node, to) for node in range(len(network)) for to in network.neighbours(node)]
    assert sorted(ends) == sorted((to, node) for node, to in ends)
    assert len(set(ends)) == len(ends) == 2 * len(network.edges())
    assert all(network.neighbours(node) for node in range(len(network)))


def test_the_search_stays_exact_in_a_graph_larger_than_the_cache():
    rng = np.random.default_rng(0)
    points = rng.random((20_000, 3)) * (1, 1, 0)
    network, learner = started(points)
    learner.learn(
        points, rng.integers(20_000, size=200_000), GasParameters(insertion_interval=20), 6000
    )
    nearest = cdist(points[:500], network.positions()).argsort(axis=1)[:, :2]
    assert len(network) == 6000
    np.testing.assert_array_equal(network.nearest_two(points[:500]), nearest)
