"""Fitting one score to examples, by Adam."""

from __future__ import annotations

import numpy as np
from scipy.special import expit

from gng_perception.objects.scores import Score

STEPS, BATCH, RATE = 5000, 512, 0.01
# Larger ones fit the simulator less closely, and so carry over to real cameras.
DECAY, NOISE = 0.01, 0.1


def fit_score(
    cues: np.ndarray, truth: np.ndarray, weights: np.ndarray, units: int, members: int
) -> Score:
    """The mean of several small networks, which differ most where real scenes are unlike these."""
    fits = [_network(cues, truth, weights, units, np.random.default_rng(k)) for k in range(members)]
    output = np.append([fit.output[:-1] for fit in fits], sum(fit.output[-1] for fit in fits))
    return Score(np.hstack([fit.hidden for fit in fits]), (output / members).astype(np.float32))


def _network(
    cues: np.ndarray, truth: np.ndarray, weights: np.ndarray, units: int, rng: np.random.Generator
) -> Score:
    """Minimise the weighted cross-entropy. NOISE is added to the cues, in their deviations."""
    middle, scale = cues.mean(axis=0), cues.std(axis=0) + 1e-3
    inputs = ((cues - middle) / scale).astype(np.float32)
    shapes = (cues.shape[1], units), units, units, 1
    values = [rng.normal(0, 0.15, shape).astype(np.float32) for shape in shapes]
    means, squares = ([np.zeros_like(value) for value in values] for _ in range(2))
    hidden, biases, output, bias = values
    batches = rng.choice(len(cues), (STEPS, BATCH), p=weights / weights.sum())
    jitter = NOISE * rng.standard_normal((16 * BATCH, cues.shape[1]), np.float32)
    for step, rows in enumerate(batches, 1):
        batch = inputs.take(rows, axis=0) + jitter[rng.integers(15 * BATCH) :][:BATCH]
        active = np.maximum(batch @ hidden + biases, 0)
        errors = (expit(active @ output + bias) - truth[rows]).astype(np.float32) / BATCH
        inner = errors[:, None] * output * (active > 0)
        gradients = batch.T @ inner, inner.sum(axis=0), errors @ active, errors.sum()
        rate = RATE * (1 - step / STEPS) * min(step / 100, 1)
        for value, mean, square, gradient in zip(values, means, squares, gradients, strict=True):
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient**2 - square)
            value -= rate * (mean / (np.sqrt(square) + 1e-8) + DECAY * value)
    layer = np.vstack([hidden / scale[:, None], biases - middle / scale @ hidden])
    return Score(layer.astype(np.float32), np.append(output, bias).astype(np.float32))
