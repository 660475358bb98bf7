"""A memory of shapes that names the objects in a cloud, completes them and gives their poses."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gng_perception.parameters import Parameters, parameter
from gng_perception.shapes.cache import cached_models
from gng_perception.shapes.model import Model
from gng_perception.shapes.recall.cloud import LabelledCloud
from gng_perception.shapes.recall.detection import Detection
from gng_perception.shapes.recall.matching import (
    CONVINCING,
    Match,
    follow,
    follow_held,
    match_part,
    search,
)
from gng_perception.shapes.recall.pieces import detect_all
from gng_perception.shapes.recall.teaching import taught
from gng_perception.shapes.support import MIN_POINTS, Observation
from gng_perception.shapes.surface import TemplateSurface
from gng_perception.shapes.templates import (
    Template,
    build_models,
    check_size,
    clean_name,
    read_template,
)

# Another name's odds count this many times, since a wrong name is worse than none.
RIVALRY = 2.0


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
        'Spreads the Boltzmann weights over templates and poses. Warmer has more of them fitted '
        'and verified, which is slower and misses less.',
        low=0.001,
        high=10,
    )


@dataclass(frozen=True)
class Findings:
    """The matches for one object in one frame."""

    object_id: int
    observation: Observation
    matches: dict[str, Match]  # the best for each name that was verified, the best name first
    part: Match | None = None  # a match to a part of it, if none fits the whole


class ShapeMemory:
    """Templates by name. The keywords are those of `RecallParameters`.

    With a `cache` folder, what is built from each template is kept there for the next run.
    """

    def __init__(self, cache: str | Path | None = None, **parameters: Any) -> None:
        self.parameters = RecallParameters().changed(parameters)
        self._cache = Path(cache).expanduser() if cache else None
        self._templates: dict[str, Template] = {}
        self._models: dict[TemplateSurface, tuple[str, Model]] = {}
        self.fallbacks: set[str] = set()  # names that are tried only if no other template fits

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
        models = cached_models(template, self._cache) if self._cache else build_models(template)
        if name in self._templates:
            self.remove(name)
        self._templates[name] = template
        self._models |= {model.surface: (name, model) for model in models}

    def teach(
        self,
        name: str,
        points: np.ndarray,
        labels: np.ndarray,
        *ids: int,
        new_pose: bool = False,
        sensor_origin: ArrayLike | None = None,
        colours: ArrayLike | None = None,
    ) -> None:
        """Store an object of a cloud as a template, or as a further view of a taught one.

        Give its id, or the ids of all its pieces. A view that matches no earlier one is refused,
        since it may show another object, unless `new_pose` is true.
        """
        known = self._templates.get(clean_name(name))
        template = taught(
            known, LabelledCloud(points, labels, sensor_origin, colours), *ids, new_pose=new_pose
        )
        self.add(name, template, replace=True)

    def remove(self, name: str) -> None:
        name = clean_name(name)
        if self._templates.pop(name, None) is None:
            raise ValueError(f'there is no template named {name!r}')
        self._models = {key: entry for key, entry in self._models.items() if entry[0] != name}

    def recall(
        self,
        points: np.ndarray,
        labels: np.ndarray,
        sensor_origin: ArrayLike | None = None,
        *,
        colours: ArrayLike | None = None,
    ) -> list[Detection]:
        """A detection for each object, by id. `points` are in metres, in any frame.

        `labels` holds an object id for each point, and 0 for the background, which shows what is
        free. `sensor_origin` is where the rays start; without it, that is inferred from the cloud.
        `colours` count for the templates that have them.
        """

        def detect(cloud: LabelledCloud, object_id: int, _gap: float) -> Detection:
            return self.decide(self.examine(cloud, object_id))

        return detect_all(LabelledCloud(points, labels, sensor_origin, colours), detect)

    def examine(
        self,
        cloud: LabelledCloud,
        object_id: int,
        earlier: Match | None = None,
        good_enough: float = CONVINCING,
    ) -> Findings:
        """Fit and verify templates for one object, unless its `earlier` match is good enough."""
        settings, entries = self.parameters, self._models.values()
        groups = [
            [m for n, m in entries if (n in self.fallbacks) == last] for last in (False, True)
        ]
        matches: list[Match] = []
        observations = []
        for segment in cloud.segments(object_id):
            observe = earlier.observation.followed_by if earlier else Observation.of
            observations.append(observation := observe(segment.thinned()))
            if len(observation.segment.points) < MIN_POINTS:
                break
            if earlier and self.holds(earlier):
                matches.append(follow(observation, earlier, settings.tolerance))
                if matches[-1].evidence.cost < good_enough:
                    break
                held = follow_held(cloud, object_id, earlier, settings.tolerance)
                if held and held.evidence.score >= settings.min_score > matches[-1].evidence.score:
                    matches.append(held)
                    break
            for models in filter(None, groups):
                matches += search(observation, models, settings.temperature, settings.tolerance)
                if self._preferred(matches):
                    break
            if any(match.evidence.cost < CONVINCING for match in matches):
                break
        best: dict[str, Match] = {}
        for match in sorted(self._preferred(matches) or matches, key=lambda m: m.preference):
            best.setdefault(self._models[match.surface][0], match)
        best = dict(sorted(best.items(), key=lambda item: -item[1].evidence.odds))
        part = None
        if best and not any(each.evidence.cost < 1 for each in matches):
            part = match_part(cloud, object_id, matches, settings.tolerance)
        return Findings(object_id, observations[0], best, part)

    def still_unknown(
        self, cloud: LabelledCloud, object_id: int, earlier: Findings
    ) -> Findings | None:
        """Refit only the best `earlier` match, which costs far less than a search.

        Return None if that match could now give a name, since only a search weighs its rivals.
        """
        seen = earlier.observation.followed_by(cloud.segments(object_id)[0].thinned())
        if len(seen.segment.points) < MIN_POINTS:
            return Findings(object_id, seen, {})
        name, best = next(iter(earlier.matches.items()))
        match = follow(seen, best, self.parameters.tolerance)
        if 1 / (1 + 1 / match.evidence.odds) >= self.parameters.min_score:
            return None
        return Findings(object_id, seen, {name: match}, earlier.part)

    def _preferred(self, matches: list[Match]) -> list[Match]:
        """The matches that are not of fallbacks, if one is good enough for a name; else none."""
        own = [match for match in matches if self._models[match.surface][0] not in self.fallbacks]
        return own if any(m.evidence.score >= self.parameters.min_score for m in own) else []

    def decide(self, findings: Findings, like: np.ndarray | None = None) -> Detection:
        """Name the object if its best template is likely enough against rivals and a stranger.

        An unknown object's box is turned as near to the pose `like` as fits.
        """
        unknown = partial(Detection.unknown, findings.object_id, findings.observation, like=like)
        if len(findings.observation.segment.points) < MIN_POINTS:
            return unknown(0.0, 'too few points')
        if not findings.matches:
            return unknown(
                0.0, 'no template is of its size' if self._models else 'there are no templates'
            )
        (name, best), *others = findings.matches.items()
        # Occlusion and small size count against all templates alike, so they do not rank them.
        seen = best.evidence.visible_only.odds
        rivals = {rival: match.evidence.visible_only.odds / seen for rival, match in others}
        stranger = 1 / best.evidence.odds
        score = 1 / (1 + stranger + RIVALRY * sum(rivals.values()))
        if score >= self.parameters.min_score:
            return self.detection(findings.object_id, best, score)
        if RIVALRY * sum(rivals.values()) > stranger:
            return unknown(score, f'as like {name} as {max(rivals, key=rivals.__getitem__)}')
        found = unknown(score, f'most like {name}, but {best.evidence.objection}')
        return replace(found, part=findings.part)

    def detection(self, object_id: int, match: Match, score: float) -> Detection:
        name, model = self._models[match.surface]
        pose, seen = match.template_pose, match.observation
        up = seen.segment.pose[:3, :3] @ seen.up
        return Detection(object_id, name, score, pose, model.box.moved(pose), up, shape=model)

    def models_of(self, name: str) -> list[Model]:
        """What was built from a template: several if its taught views could not be joined."""
        return [model for owner, model in self._models.values() if owner == name]

    def recalls(self, found: Detection) -> bool:
        """Whether the template of an earlier detection is still stored, unchanged."""
        return isinstance(found.shape, Model) and found.shape.surface in self._models

    def holds(self, match: Match) -> bool:
        """Whether the template of an earlier match is still stored, unchanged."""
        return match.surface in self._models
