import numpy as np
import pytest

from gng_perception.geometry import transform, upright_pose
from gng_perception.geometry.boxes import fit_box
from gng_perception.geometry.planes import fit_plane, ransac_plane
from gng_perception.sensing._range_image import SORTING_GRID, RangeImage


def test_ransac_finds_a_plane_in_clutter_facing_the_viewpoint():
    rng, viewpoint = np.random.default_rng(0), np.array([5e5, 0, -2.0])
    points = rng.uniform(-1, 1, (1000, 3)) + np.array([5e5, 0, 0])
    points[:600, 2] = rng.normal(0.3, 0.002, 600)
    guess = ransac_plane(points, 0.01, viewpoint, rng)
    plane = fit_plane(points[np.abs(guess.heights(points)) < 0.01], viewpoint)
    np.testing.assert_allclose(plane.normal, (0, 0, -1), atol=0.002)
    assert plane.heights(viewpoint) == pytest.approx(2.3, abs=0.002)


def test_a_plane_that_holds_the_viewpoint_is_no_surface():
    rng = np.random.default_rng(0)
    assert ransac_plane(rng.normal(size=(99, 3)) * (1, 1, 0), 0.01, np.zeros(3), rng) is None


def test_a_box_that_shows_two_sides_is_not_put_on_its_diagonal():
    along = np.linspace(0, 1, 50)[:, None]
    sides = np.vstack([along * (0.4, 0, 0.1), along * (0, 0.2, 0)])
    box = fit_box(transform(upright_pose((1, 2, 3), np.radians(33)), sides))
    np.testing.assert_allclose(box.size, (0.4, 0.2, 0.1), atol=1e-9)
    assert abs(box.pose[0, 0]) == pytest.approx(np.cos(np.radians(33)))


def test_a_round_things_box_keeps_its_heading():
    angles = np.random.default_rng(0).uniform(0, 2 * np.pi, 500)
    can = np.column_stack([np.cos(angles), np.sin(angles), angles])
    np.testing.assert_allclose(fit_box(can, heading=(0.6, 0.8, 0)).pose[:3, 0], (0.6, 0.8, 0))


@pytest.mark.parametrize('value', [np.nan, np.inf, -np.inf, 1e300])
def test_a_point_that_is_not_finite_stays_inside_the_range_image(value):
    bins = RangeImage(np.eye(3), False).bins_of(np.where(np.eye(3), value, 1.0))
    assert ((bins >= 0) & (bins < SORTING_GRID[:2])).all()
