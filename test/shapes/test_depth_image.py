import numpy as np

from gng_perception.shapes.depth_image import IDENTITY, DepthImage, project


def test_points_outside_the_image_or_not_finite_fall_on_its_empty_border():
    image = DepthImage.draw(project(np.array([[0.0, 0, 2]])), 0.01, 0.1, 3)
    points = np.array([[0, 0, 1], [9, 0, 1], [0, -9, 1], [np.nan, 0, 1], [0, np.inf, 1]])
    assert image.is_behind(points, 0.1, IDENTITY).tolist() == [True] + [False] * 4
    assert image.depths.take(image.pixels(project(points))).tolist() == [2] + [np.inf] * 4
