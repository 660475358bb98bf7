"""Whether a placed template explains what the sensor saw: render it, and compare."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from gng_perception.geometry import inverse
from gng_perception.shapes._raster import dilated, signed_distances
from gng_perception.shapes.colours import NEUTRAL_SIMILARITY, colour_pattern, similarity
from gng_perception.shapes.depth_image import DepthImage, project
from gng_perception.shapes.sampling import quantile, subsample
from gng_perception.shapes.segment import Segment
from gng_perception.shapes.support import UPRIGHT, Observation, split_error
from gng_perception.shapes.surface import TemplateSurface


@dataclass(frozen=True)
class Limits:
    """Values that each alone halve the score. Higher names more objects, and more look-alikes."""

    # The expected error, as a multiple of the support's waviness. Real sensors err more on a small
    # curved object than on a table, and their scale may be a few percent off.
    waviness_gain: float
    misfit: float  # the systematic distance from the surface, in expected errors
    outside: float  # the share of the points outside the silhouette
    seen_through: float  # the share of the silhouette where the sensor saw the backdrop
    hollow: float  # the share of the points far behind the template's front
    lift: float  # the height over or under the support, in expected errors
    max_lift_cost: float  # caps the cost of floating, since objects are stacked and lifted
    holes: float  # the share of the silhouette with no return
    blur: float  # the expected error, as a share of the object's radius or of twice its height


# Fitted on half of the real and ray-cast scenes of the benchmarks, and rounded.
WHOLE = Limits(
    waviness_gain=4.4,
    misfit=1.3,
    outside=0.013,
    seen_through=0.02,
    hollow=0.085,
    lift=5,
    max_lift_cost=0.5,
    holes=0.3,
    blur=0.21,
)
# A taught shape has the sensor's own bias in it, but also the ragged edges of its views.
TAUGHT = Limits(
    waviness_gain=3.2,
    misfit=1.9,
    outside=0.085,
    seen_through=0.24,
    hollow=0.16,
    lift=1,
    max_lift_cost=0.8,
    holes=0.45,
    blur=0.15,
)
MAX_STRAY = 0.15  # of the points, far from the surface
MAX_HIDDEN = 0.6  # of the silhouette, occluded or otherwise not confirmed
MAX_GUESSED = 0.5  # of the points, on a side of a taught shape that was never shown
LIFTED_COST = 0.4  # for a taught shape on no support, whose height then confirms nothing
# Without a support, a taught shape also fits a patch of something larger, such as an arm. That
# shows as a surface which continues past the outline. The limit is on the share of the rays, within
# RIM metres outside the outline, that end near the template.
MAX_EMBEDDED, RIM = 0.4, 0.012
FEW_POINTS = 50
# The factor on the cost of blur for a taught shape that stands as it was shown. Its height,
# measured over many points, then tells it from similar objects.
STANDING_BLUR = 0.5

SCALE_ERROR = 0.004  # of a size: things are made, and meshes scanned, about this well
# The width of the soft margin outside and inside the outline: radians, plus expected errors.
OUTSIDE_RAMP, INSIDE_RAMP = (0.0016, 1.1), (0.0029, 1.6)
FOOT = 0.008  # metres; points lower than this may be the support's, however they are labelled
UNCERTAIN = 0.2  # the weight of a ray that passes through a thin or guessed part
HOLLOW_DEPTH = 0.015  # metres

# A match's odds are ((1 + FLOOR) / (cost + FLOOR)) ** ODDS_POWER, which is 1 at a cost of 1.
ODDS_POWER, FLOOR = 2.0, 0.2
# Colour multiplies (cost + FLOOR) by e for each SIMILARITY_SCALE of lost similarity. Many objects
# share one plain colour, so agreement lowers the cost only for a varied template: not at all if it
# fills the first number of histogram cells, and fully at the second.
SIMILARITY_SCALE, VARIED = 0.12, (3, 12)

EXTRA_PARTS = 'it has parts that the template lacks'
SURFACE = 'its surface differs'
COLOUR = 'its colour differs'
HEIGHT = 'its height differs'
EMBEDDED = 'it may be part of something larger'
HIDDEN = 'too little of it is in view'
TOO_SMALL = 'it is too small or far to tell'


@dataclass(frozen=True)
class Evidence:
    """What speaks against a match: a cost for each objection, of which 1 halves the score."""

    costs: dict[str, float]
    colour_factor: float = 1.0  # multiplies the costs; under 1 if the colours agree

    @property
    def cost(self) -> float:
        return max(self._total - FLOOR, 0)

    @property
    def score(self) -> float:
        return 0.5**self.cost

    @property
    def odds(self) -> float:
        """The odds that the object is this template, against its being a stranger."""
        return ((1 + FLOOR) / self._total) ** ODDS_POWER

    @property
    def objection(self) -> str:
        """The objection with the highest cost."""
        costs = self.costs | {COLOUR: self.cost - sum(self.costs.values())}
        return max(costs, key=costs.__getitem__)

    @property
    def visible_only(self) -> Evidence:
        """The evidence without the costs of occlusion and of small size."""
        return self.without(EMBEDDED, HIDDEN, TOO_SMALL)

    @property
    def part_only(self) -> Evidence:
        """The evidence without the costs that a second object in the segment would cause."""
        return self.without(SURFACE, EXTRA_PARTS, EMBEDDED, HEIGHT)

    def without(self, *objections: str) -> Evidence:
        return Evidence(self.costs | dict.fromkeys(objections, 0.0), self.colour_factor)

    @property
    def _total(self) -> float:
        """The cost plus FLOOR. Agreeing colours do not lower the cost of hidden parts."""
        hidden = self.costs[HIDDEN]
        visible = sum(self.costs.values()) - hidden + FLOOR
        return visible * self.colour_factor + hidden * max(self.colour_factor, 1)


def expected_error(observation: Observation, surface: TemplateSurface, tolerance: float) -> float:
    """How far the surface may be off, in metres, beyond the noise that averages out."""
    gain, sampling = (WHOLE.waviness_gain, 0) if surface.is_whole else (TAUGHT.waviness_gain, 0.2)
    sensor = gain * observation.waviness, 0.15 * observation.noise
    return math.hypot(tolerance, *sensor, SCALE_ERROR * surface.size, sampling * surface.spacing)


def blur(observation: Observation, error: float, limits: Limits) -> float:
    """The error relative to the object's size. Above 1, almost any object of that size fits."""
    height = quantile(observation.heights, 0.97) if observation.resting_on else math.inf
    return error / max(min(observation.segment.radius, 2 * height), 1e-6) / limits.blur


def verify(
    observation: Observation, surface: TemplateSurface, pose: np.ndarray, tolerance: float
) -> Evidence:
    """The evidence on a surface at `pose`, which leads from the view frame to the surface's."""
    segment, limits = observation.segment, WHOLE if surface.is_whole else TAUGHT
    error = expected_error(observation, surface, tolerance)
    near, far = 0.006 + 2 * observation.noise, 3 * (error + observation.noise)
    raised = observation.heights > min(
        FOOT + 2.5 * observation.noise, observation.heights.max() / 3
    )

    offsets, overhangs, guessed = surface.grid.measure(segment.points, pose)
    distances = np.hypot(offsets, overhangs)
    judged = (distances < near) & (guessed == 0)
    misfit, scatter = split_error(offsets[judged], segment.patches[judged])
    stray = _share(raised & (distances > far * (1 + guessed)))

    rendering = _Rendering(observation, surface, inverse(pose))
    # Noise may be anisotropic, so the object's points may scatter more than the support's.
    excess = math.sqrt(max(scatter**2 - observation.noise**2, 0))
    outline_error = math.hypot(error, 1.5 * excess, surface.spacing / 4 * surface.is_whole)
    outside = _share(raised * rendering.outside(outline_error)) / limits.outside
    seen_through = rendering.seen_through(outline_error, near) / limits.seen_through
    hidden, holes = rendering.unconfirmed(near)
    support = observation.resting_on
    embedded = 0.0 if support or surface.is_whole else rendering.embedded(pose)
    stands = support and not surface.is_whole and pose[2, :3] @ support.plane.normal > UPRIGHT
    blurred = blur(observation, error, limits) ** 3 * (STANDING_BLUR if stands else 1)
    return Evidence(
        {
            # A partly hidden template fits more freely, so it must fit more closely.
            SURFACE: (misfit / error / limits.misfit / max(1 - hidden, 0.5)) ** 2
            + (stray / MAX_STRAY) ** 2,
            EXTRA_PARTS: outside,
            EMBEDDED: (embedded / MAX_EMBEDDED) ** 4,
            'the sensor sees through the template': seen_through
            + (rendering.hollow(error) / limits.hollow) ** 2,
            HEIGHT: _lift_cost(observation, surface, pose, limits, error),
            'this side was never taught': (_share(guessed) / MAX_GUESSED) ** 4,
            HIDDEN: (hidden / MAX_HIDDEN) ** 4 + (holes / limits.holes) ** 2,
            TOO_SMALL: blurred + (FEW_POINTS / len(offsets)) ** 1.5,
        },
        _colour_factor(segment, surface, rendering.image.visible),
    )


def _colour_factor(segment: Segment, surface: TemplateSurface, discs: np.ndarray) -> float:
    """The colour factor, from the visible discs, or from all if most of those are guessed."""
    if segment.colour_cues is None or not len(surface.colours):
        return 1.0
    known = discs[discs < surface.observed]
    pattern = colour_pattern(
        surface.colours[known] if 2 * len(known) > len(discs) else surface.colours
    )
    lead = float(similarity(segment.colour_cues, pattern)) - NEUTRAL_SIMILARITY
    variety = float(np.interp(1 / np.sum(pattern**4), VARIED, (0, 1)))
    return math.exp(-lead * (variety if lead > 0 else 1) / SIMILARITY_SCALE)


def _lift_cost(
    observation: Observation,
    surface: TemplateSurface,
    pose: np.ndarray,
    limits: Limits,
    error: float,
) -> float:
    """The cost of penetrating a support, or of floating just above it."""
    support = observation.resting_on
    upright = support and pose[2, :3] @ support.plane.normal > UPRIGHT
    as_taught = surface.is_whole or upright
    lowest = (
        surface.corners if upright and not surface.is_whole else surface.points[: surface.observed]
    )
    cost = 0.0 if as_taught else limits.max_lift_cost if support else LIFTED_COST
    for each in observation.supports:
        lift = float(each.moved(pose).plane.heights(lowest).min()) / error
        if each is support and as_taught:
            cost += min((lift / limits.lift) ** 2, limits.max_lift_cost if lift > 0 else math.inf)
        else:
            cost += (min(lift, 0) / WHOLE.lift) ** 2
    return cost


class _Rendering:
    """A surface as the sensor would see it. Each measured ray is looked up in it."""

    def __init__(
        self, observation: Observation, surface: TemplateSurface, to_view: np.ndarray
    ) -> None:
        self.segment, self.surface = observation.segment, surface
        self.rays, distance = project(surface.points, to_view), self.segment.distance
        pixel = 0.8 * surface.spacing / distance
        reach = min(max(np.abs(self.rays[:2]).max(), self.segment.radius / distance), 100 * pixel)
        self.image = DepthImage.draw(self.rays, pixel, reach + 2 * pixel, 2)
        # Metres outside the silhouette, over which the discs spill by half a pixel.
        self.outline = (signed_distances(self.image.depths) + 0.5) * (pixel * distance)
        self.own = self.image.pixels(self.segment.rays)
        # Beside an inner edge, as at the rim of a bowl, a ray may belong to the farther side.
        self.farthest = dilated(self.image.depths)

    def outside(self, error: float) -> np.ndarray:
        """How far each of the object's points is outside the silhouette, from 0 to 1."""
        return self._ramp(self.outline.take(self.own), OUTSIDE_RAMP, error)

    def seen_through(self, error: float, margin: float) -> float:
        if not self.segment.has_rays:
            return 0.0
        rays = self.segment.backdrop_rays
        pixels = self.image.pixels(rays)
        discs = self.image.indices.take(pixels)
        through = np.flatnonzero(rays[2] > self.farthest.take(pixels) + margin)
        weights = self._ramp(-self.outline.take(pixels[through]), INSIDE_RAMP, error)
        weights *= self._certainty(discs[through], error)
        return float(weights.sum() / (len(self.own) + np.count_nonzero(discs >= 0)))

    def embedded(self, pose: np.ndarray) -> float:
        """The share of the rays just outside the silhouette that end near the surface."""
        outside = self.outline.take(self.image.pixels(self.segment.backdrop_rays))
        around = self.segment.backdrop.compress((outside > 0) & (outside < RIM), axis=0)
        return _share(self.surface.distances(around, pose) < 2 * RIM) if len(around) else 0.0

    def hollow(self, error: float) -> float:
        behind = self.segment.rays[2] > self.farthest.take(self.own) + HOLLOW_DEPTH
        behind &= (self.outline.take(self.own) < -0.003) & self.segment.has_rays
        return _share(behind * self._certainty(self.image.indices.take(self.own), error))

    def unconfirmed(self, margin: float) -> tuple[float, float]:
        """The shares of the known silhouette where the object is not seen, and where nothing is."""
        discs = self.image.indices[self.outline < 0]
        rays = self.rays.take(subsample(discs[discs < self.surface.observed], 500), axis=1)
        if not rays.size:
            return 1.0, 0.0
        image = self.segment.image
        pixels = image.pixels(rays)
        measured = image.indices.take(pixels)
        own = (measured >= 0) & (measured < len(self.own))
        # Points of another label on the template, such as a cut-off piece, confirm it in part.
        on_template = np.abs(image.depths.take(pixels) - rays[2]) < margin
        return _share(~own * (1 - 0.6 * on_template)), _share(measured < 0)

    def _certainty(self, discs: np.ndarray, error: float) -> np.ndarray:
        """The chance that each disc stops a ray. Sensors miss thin rims, and guesses may err."""
        thin = (self.surface.thicknesses[discs] < 1.5 * error) & self.surface.is_whole
        return np.where(thin | (discs >= self.surface.observed), UNCERTAIN, 1.0)

    def _ramp(self, metres: np.ndarray, ramp: tuple[float, float], error: float) -> np.ndarray:
        width = ramp[0] * self.segment.distance + ramp[1] * error
        return np.minimum(np.maximum(metres / width, 0), 1) ** 2


def _share(weights: np.ndarray) -> float:
    return float(weights.sum()) / len(weights)
