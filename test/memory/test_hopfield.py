import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gng_perception.memory import (
    DYNAMICS,
    RULES,
    HopfieldMemory,
    Outcome,
    corrupt,
    digits,
    free_energy_map,
)
from gng_perception.memory.pairwise import storkey
from gng_perception.memory.trials import make_trials, nearest_rate, recall_rate


def random_patterns(count, *shape, seed=0):
    return np.random.default_rng(seed).choice([-1, 1], (count, *shape))


@pytest.mark.parametrize('rule', RULES)
@given(st.integers(1, 12), st.integers(2, 40), st.integers(0, 1000))
def test_asynchronous_updates_never_raise_the_energy(rule, count, cells, seed):
    patterns = random_patterns(count, cells, seed=seed)
    cue = np.random.default_rng(seed + 1).integers(-1, 2, cells)
    patterns[0, 0] = cue[0] = -1
    memory = HopfieldMemory(patterns, rule=rule, seed=seed)
    recall = memory.recall(cue)
    assert (np.diff(recall.energies) <= 1e-9).all()
    assert recall.energies[-1] == pytest.approx(memory.energy(recall.state))
    assert memory.is_stable(recall.state)


@pytest.mark.parametrize('rule', RULES)
@pytest.mark.parametrize('temperature', [0.8, 50])
def test_the_sampler_matches_the_exact_boltzmann_distribution(rule, temperature):
    memory = HopfieldMemory([[1, 1, -1, -1], [1, -1, -1, -1]], rule=rule)
    states = np.array(list(itertools.product([-1, 1], repeat=4)))
    exact = np.exp([-memory.energy(state) / temperature for state in states])
    samples = memory.sample(states[0], temperature, 15_000)
    sampled = np.bincount((samples > 0) @ (8, 4, 2, 1), minlength=16) / len(samples)
    assert np.abs(sampled - exact / exact.sum()).sum() / 2 < 0.03


@pytest.mark.parametrize(('load', 'low', 'high'), [(0.11, 0.97, 1), (0.19, 0, 0.6)])
def test_hebbian_recall_collapses_near_014_patterns_a_cell(load, low, high):
    patterns = random_patterns(round(load * 1000), 1000)
    memory = HopfieldMemory(patterns, rule='hebbian')
    overlaps = [np.mean(memory.recall(pattern).state * pattern) for pattern in patterns[:20]]
    assert low < np.mean(overlaps) <= high


def test_storkey_weights_are_those_of_the_published_rule():
    patterns, cells = random_patterns(4, 6).astype(float), range(6)
    weights = np.zeros((6, 6))
    for x in patterns:
        h = [
            [sum(weights[i, k] * x[k] for k in cells if k not in (i, j)) for j in cells]
            for i in cells
        ]
        for i, j in itertools.permutations(cells, 2):
            weights[i, j] += (x[i] * x[j] - x[i] * h[j][i] - h[i][j] * x[j]) / 6
    np.testing.assert_allclose(storkey(patterns), weights, atol=1e-12)


def test_the_default_rule_holds_the_ten_digits_and_the_hebbian_rule_does_not():
    patterns = digits()
    assert sum(map(HopfieldMemory(patterns).is_stable, patterns.values())) == 10
    assert sum(map(HopfieldMemory(patterns, rule='hebbian').is_stable, patterns.values())) < 3


@pytest.mark.parametrize('flipped', [0.1, 0.2])
def test_noisy_digits_are_recalled_within_a_point_of_the_nearest_pattern_limit(flipped):
    memory = HopfieldMemory(digits())
    trials = make_trials(memory.patterns, 2000, flipped)
    assert recall_rate(memory, trials) > nearest_rate(memory.patterns, trials) - 0.01


@pytest.mark.parametrize('rule', RULES)
@pytest.mark.parametrize('dynamics', DYNAMICS)
def test_a_noisy_half_of_a_pattern_of_any_shape_is_completed(rule, dynamics):
    patterns = random_patterns(4, 5, 6, 7)
    cue = corrupt(patterns[2], np.random.default_rng(0), flipped=0.1, hidden=0.5)
    recall = HopfieldMemory(patterns, rule=rule, dynamics=dynamics).recall(cue)
    assert (recall.outcome, recall.name) == (Outcome.STORED, '2')
    np.testing.assert_array_equal(recall.state, patterns[2])


def test_a_mixture_of_three_patterns_is_a_spurious_state_that_annealing_escapes():
    patterns = random_patterns(3, 300)
    memory, mixture = HopfieldMemory(patterns, rule='hebbian'), np.sign(patterns.sum(axis=0))
    stuck = memory.recall(mixture)
    assert (stuck.outcome, stuck.name) == (Outcome.SPURIOUS, None)
    annealed = memory.recall(mixture, dynamics='boltzmann', temperature=0.8)
    assert annealed.outcome is Outcome.STORED
    assert annealed.energies[-1] < stuck.energies[-1]


def test_synchronous_updates_report_a_two_cycle():
    memory = HopfieldMemory([[1, -1]], rule='hebbian', dynamics='synchronous')
    assert memory.recall([1, 1]).outcome is Outcome.CYCLE


def test_a_stored_pattern_may_itself_have_unobserved_cells():
    memory = HopfieldMemory({'left': [1, 1, -1, -1, 0, 0], 'right': [-1, -1, 1, 1, 1, 1]})
    assert memory.recall([1, 0, -1, 0, 1, 1]).name == 'left'


def test_booleans_are_on_and_off():
    memory = HopfieldMemory(np.eye(4, dtype=bool))
    assert memory.recall([False, False, True, False]).name == '2'


def test_the_free_energy_map_divides_a_cue_between_the_two_memories_that_it_lies_between():
    patterns = random_patterns(4, 60)
    cue = np.where(patterns[0] == patterns[1], patterns[0], 0)
    found = free_energy_map(HopfieldMemory(patterns), cue)
    assert found.shares[:2].min() > 0.25
    assert found.shares[:2].sum() == pytest.approx(1)
    assert found.cue_overlaps[:2].tolist() == [1, 1]
    np.testing.assert_allclose(np.exp(-found.free_energy / found.temperature).sum(axis=1), 1)
    assert np.isinf(found.free_energy[2:, found.bin_edges[:-1] > 0.7]).all()


@pytest.mark.parametrize(
    ('make', 'cause'),
    [
        (lambda: HopfieldMemory([]), 'one or more patterns'),
        (lambda: HopfieldMemory({'a': [1, -1], 'b': [1, -1, 1]}), 'of one shape'),
        (lambda: HopfieldMemory([[0, 1], [1, 0]]), 'write off as -1'),
        (lambda: HopfieldMemory([[255, -1]]), 'must hold only'),
        (lambda: HopfieldMemory([[1, -1]], rule='oja'), 'one of hebbian'),
        (lambda: HopfieldMemory(random_patterns(1, 5000), rule='hebbian'), 'up to 4096 cells'),
        (lambda: HopfieldMemory([[1, -1]]).recall([1, 1, 1]), 'the cue has the shape'),
        (lambda: HopfieldMemory([[1, -1]]).recall([0, 0]), 'no observed cell'),
        (lambda: HopfieldMemory([[1, -1]]).recall([1, 1], rule='hebbian'), 'rule is fixed'),
    ],
)
def test_bad_input_is_refused_with_its_cause(make, cause):
    with pytest.raises(ValueError, match=cause):
        make()
