"""The hand. Its origin is between the fingertips; it advances along z and closes along y."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from gng_perception.parameters import Parameters, parameter


@dataclass(frozen=True)
class Gripper(Parameters):
    opening: float = parameter(
        0.08, 'The widest gap between the fingers.', unit='m', low=0.01, high=0.3
    )
    finger_length: float = parameter(
        0.05, 'From the palm to the fingertips.', unit='m', low=0.01, high=0.3
    )
    finger_width: float = parameter(
        0.02, "The width of a finger's pad.", unit='m', low=0.005, high=0.1
    )
    finger_thickness: float = parameter(
        0.01, 'Of a finger, along the way that it closes.', unit='m', low=0.002, high=0.05
    )
    palm: tuple[float, float, float] = parameter(
        (0.06, 0.2, 0.07),
        'A box around the rest of the hand: across, along the closing, and along the approach.',
        unit='m',
        low=0.005,
        high=0.5,
    )
    approach: float = parameter(
        0.1, 'How far the open hand advances in a straight line.', unit='m', low=0, high=0.5
    )

    def boxes(self, opening: float, swept: bool = False) -> np.ndarray:
        """(3, 2, 3) low and high corners of the fingers and palm; `swept` adds the approach."""
        x, y, z = self.finger_width / 2, opening / 2, -self.finger_length
        # The fingers sweep the same path as the palm, so its box is at least as wide as they are.
        across, back = max(self.palm[0] / 2, x), self.palm[2]
        along = max(self.palm[1] / 2, self.opening / 2 + self.finger_thickness)
        return np.array(
            [
                [(-x, -y - self.finger_thickness, z), (x, -y, 0)],
                [(-x, y, z), (x, y + self.finger_thickness, 0)],
                [(-across, -along, z - back - self.approach * swept), (across, along, z)],
            ]
        )
