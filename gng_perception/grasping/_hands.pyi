import numpy as np

from gng_perception.grasping.gripper import Gripper

def antipodal_pairs(
    points: np.ndarray, normals: np.ndarray, seeds: np.ndarray, opening: float
) -> np.ndarray:
    """For each seed, the row of the nearest point behind it with an opposing normal, or -1."""

def place_hands(
    points: np.ndarray,
    normals: np.ndarray,
    seen: np.ndarray,
    pairs: np.ndarray,
    down: np.ndarray,
    support: np.ndarray,
    gripper: Gripper,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The poses, openings and cues of the hands that fit around pairs of contacts.

    The first of `points` are the object's, and have `normals`; the rest are obstacles. A pair is a
    middle, an axis and a width. `support` is a plane's normal and offset, or four zeros.
    """
