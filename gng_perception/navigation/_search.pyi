import numpy as np

def clearances(
    places: np.ndarray, links: np.ndarray, hazards: np.ndarray, boxes: np.ndarray, limit: float
) -> np.ndarray: ...
def flood(links: np.ndarray, blocked: np.ndarray, start: int, limit: int) -> np.ndarray: ...
def cheapest_path(
    links: np.ndarray,
    costs: np.ndarray,
    regions: np.ndarray,
    allowed: np.ndarray,
    start: int,
    goal: int,
) -> np.ndarray: ...
def follow(
    places: np.ndarray, links: np.ndarray, costs: np.ndarray, cell: int, points: np.ndarray
) -> np.ndarray: ...
def straighten(
    places: np.ndarray, links: np.ndarray, costs: np.ndarray, cells: np.ndarray, points: np.ndarray
) -> np.ndarray: ...
