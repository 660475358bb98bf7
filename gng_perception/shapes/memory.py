"""A memory of shapes that names the objects in a cloud, completes them and gives their poses."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from gng_perception.geometry import unit
from gng_perception.parameters import Parameters, parameter
from gng_perception.shapes.detection import Detection
from gng_perception.shapes.grids import GridMemory, cell_size
from gng_perception.shapes.matching import CONVINCING, Match, match, recall_guesses, refit
from gng_perception.shapes.model import Box, Model
from gng_perception.shapes.pieces import detect_all
from gng_perception.shapes.resting import Stance
from gng_perception.shapes.sight import LabelledCloud
from gng_perception.shapes.support import MIN_POINTS, Observation, find_supports
from gng_perception.shapes.templates import (
    Taught,
    Template,
    build_models,
    check_size,
    clean_name,
    read_template,
)
from gng_perception.shapes.views import View, joined

CLEAR_LEAD = 0.1  # in cost, of the best name over the next; closer than this is a toss-up
HEAD_START = 0.15  # in cost, for the stance as given and the last frame's, over their mirror twins


@dataclass(frozen=True)
class RecallParameters(Parameters):
    min_score: float = parameter(
        0.5, 'An object whose best template scores less is unknown.', low=0.1, high=1
    )
    tolerance: float = parameter(
        0.001,
        'How far an object may differ from its template, beyond the noise that is measured on '
        'its support. Raise it for soft objects or rough templates.',
        unit='m',
        low=0.0001,
        high=0.1,
    )
    temperature: float = parameter(
        0.05,
        'Spreads the Boltzmann weights over templates and yaws. Warmer has more of them fitted '
        'and checked, which is slower and misses less.',
        low=0.001,
        high=10,
    )


@dataclass(frozen=True)
class Findings:
    """All that one frame says about one object."""

    object_id: int
    centre: np.ndarray  # of its points
    matches: dict[str, Match]  # the best for each name that was checked, the best name first
    seen: Observation | np.ndarray  # on its likeliest support; its bare points if it has none


class ShapeMemory:
    """Templates by name. The keywords are those of `RecallParameters`."""

    def __init__(self, **parameters: Any) -> None:
        self.parameters = RecallParameters().changed(parameters)
        self._templates: dict[str, Template] = {}
        self._owners: dict[Stance, tuple[str, Model]] = {}
        self._grids: dict[float, GridMemory | None] = {}  # by cell size; None when out of date

    @property
    def templates(self) -> Mapping[str, Template]:
        return dict(self._templates)

    def add(
        self,
        name: str,
        source: str | Path | Template,
        unit: str = 'm',
        up: str = 'z',
        replace: bool = False,
    ) -> None:
        """Store a template, or a file with a mesh, a full scan or a shape in YAML."""
        name = clean_name(name)
        if name in self._templates and not replace:
            raise ValueError(f'there is already a template named {name!r}; pass replace=True')
        template = read_template(source, unit, up) if isinstance(source, str | Path) else source
        check_size(template)
        models = build_models(template)
        if name in self._templates:
            self.remove(name)
        self._templates[name] = template
        for model in models:
            for stance in model.stances:
                self._owners[stance] = name, model
                self._grids[cell_size(stance)] = None

    def teach(
        self, name: str, points: np.ndarray, labels: np.ndarray, *ids: int, new_pose: bool = False
    ) -> None:
        """Store an object of a cloud as a template, or as a further view of a taught one.

        Give its id, or the ids of all its pieces. A view that matches no earlier one is refused,
        since it may show another object, unless `new_pose` is true.
        """
        known = self._templates.get(clean_name(name))
        template = taught(known, LabelledCloud(points, labels), *ids, new_pose=new_pose)
        self.add(name, template, replace=True)

    def remove(self, name: str) -> None:
        name = clean_name(name)
        if self._templates.pop(name, None) is None:
            raise ValueError(f'there is no template named {name!r}')
        for stance in [stance for stance, (owner, _) in self._owners.items() if owner == name]:
            del self._owners[stance]
            self._grids[cell_size(stance)] = None

    def recall(self, points: np.ndarray, labels: np.ndarray) -> list[Detection]:
        """A detection for each object, by id. `points` are in metres, in the sensor's frame.

        `labels` holds an object id for each point, and 0 for the background, which must be there.
        """

        def detect(cloud: LabelledCloud, object_id: int) -> Detection:
            return self.decide(self.examine(cloud, object_id))

        return detect_all(LabelledCloud(points, labels), detect, detect)

    def examine(
        self, cloud: LabelledCloud, object_id: int, earlier: Match | None = None
    ) -> Findings:
        """Fit and check templates for one object, starting with its `earlier` match."""
        sighting, background = cloud.sighting(object_id)
        observations = find_supports(cloud, sighting, background)
        ranked: list[tuple[float, Match]] = []
        for observation in observations:
            ranked += self._matches(observation, earlier)
            ranked.sort(key=lambda entry: entry[0])
            if ranked and ranked[0][0] < 2 * CONVINCING:
                break
        best: dict[str, Match] = {}
        for _, found in ranked:
            best.setdefault(self._owners[found.stance][0], found)
        best = dict(sorted(best.items(), key=lambda item: item[1].evidence.cost))
        seen = observations[0] if observations else sighting.points
        return Findings(object_id, sighting.centre, best, seen)

    def decide(self, findings: Findings) -> Detection:
        """Name the object only if one template fits it well, and clearly better than any other."""
        if not findings.matches:
            return unknown(findings, 0.0, self._why_no_match(findings))
        (name, best), *rivals = findings.matches.items()
        score, threshold = best.evidence.score, self.parameters.min_score
        if score < threshold:
            return unknown(findings, score, f'most like {name}, but {best.evidence.objection}')
        for rival, other in rivals[:1]:
            if other.evidence.cost < best.evidence.cost + CLEAR_LEAD:
                return unknown(findings, score, f'as like {name} as {rival}')
        return self.detection(findings.object_id, best, score)

    def detection(self, object_id: int, found: Match, score: float) -> Detection:
        name, model = self._owners[found.stance]
        pose, up = found.template_pose, found.observation.plane.normal
        return Detection(object_id, name, score, pose, model.box.moved(pose), up, model=model)

    def holds(self, found: Match) -> bool:
        """Whether the template of an earlier match is still stored, unchanged."""
        return found.stance in self._owners

    def grids(self) -> list[GridMemory]:
        """The Hopfield memories, one for each cell size, which are built on first use."""
        for cell in [cell for cell, grid in self._grids.items() if grid is None]:
            if stances := [stance for stance in self._owners if cell_size(stance) == cell]:
                self._grids[cell] = GridMemory(stances, cell)
        return [grid for grid in self._grids.values() if grid]

    def _matches(
        self, observation: Observation, earlier: Match | None
    ) -> list[tuple[float, Match]]:
        """Checked matches, each with its cost less its head start."""
        settings, ranked = self.parameters, []
        if earlier and self.holds(earlier):
            again = refit(observation, earlier, settings.tolerance)
            ranked.append((again.evidence.cost - HEAD_START, again))
            if again.evidence.cost < CONVINCING:
                return ranked
        guesses = recall_guesses(observation, self.grids(), settings.temperature)
        for found in match(observation, guesses, settings.tolerance):
            ranked.append((found.evidence.cost + HEAD_START * (not found.stance.is_upright), found))
        return ranked

    def _why_no_match(self, findings: Findings) -> str:
        if isinstance(findings.seen, Observation):
            return 'no template is of its size' if self._templates else 'there are no templates'
        return 'too few points' if len(findings.seen) < MIN_POINTS else 'no support is in view'


def unknown(findings: Findings, score: float, reason: str) -> Detection:
    seen = findings.seen
    if isinstance(seen, Observation):
        box = Box.around(np.vstack([seen.points, seen.points[0] * (1, 1, 0)])).moved(seen.pose)
        up = seen.plane.normal
    else:
        box, up = Box.around(seen), -unit(findings.centre)
    return Detection(findings.object_id, None, score, box.pose, box, up, reason)


def taught(
    known: Template | None, cloud: LabelledCloud, *ids: int, new_pose: bool = False
) -> Taught:
    """The taught template `known`, if there is one, with a view of the object with these ids."""
    if known is not None and not isinstance(known, Taught):
        raise ValueError('that name belongs to a template that was not taught; replace it first')
    if not ids:
        raise ValueError(f'give the id of the object to teach, one of {list(cloud.members)}')
    view = View.take(cloud.joined(ids), ids[0])
    template = Taught(tuple(joined(known.views if known else (), view)))
    if known and template.parts > known.parts and not new_pose:
        raise ValueError(
            'this view matches none of the earlier ones, so it may show another object. Turn the '
            'object less far, or if it is the right one give --new-pose (new_pose=True in Python)'
        )
    return template
