from numpy import ndarray as Array

class Matcher:
    def __init__(
        self,
        points: Array,
        ranges: Array,
        bins: Array,
        origin: Array,
        rows: int,
        columns: int,
        bin_angle: float,
    ) -> None: ...
    def match(self, positions: Array, bins: Array, reaches: Array) -> None: ...
    def cover(self, rows: Array, radii: Array, reach: float, first_node: int) -> Array: ...
    def results(self) -> tuple[Array, Array]: ...
