"""The two nodes' work, in one process and without ROS."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import click
import numpy as np
from tqdm import trange

from gng_perception.cli.report import Sighting
from gng_perception.cli.settings import read_settings, values_for
from gng_perception.formats.depth import read_intrinsics
from gng_perception.io.sources import Frame, open_source
from gng_perception.scene import SceneModel, SceneParameters, Segments
from gng_perception.shapes import Detection, LibraryParameters, SteadyRecall, TemplateLibrary

# A second of a camera's frames, after which the graph is still. The benchmarks use as many.
UPDATES = 30


class Pipeline:
    """The keywords are the command line's options. Without `recalling`, it stops at objects."""

    def __init__(
        self,
        *,
        source: Path,
        topic: str,
        frame: str | None,
        intrinsics: str | None,
        depth_scale: float | None,
        params: Sequence[str],
        overrides: Sequence[str],
        folder: Path | None = None,
        rate: float = 10.0,
        recalling: bool = True,
    ) -> None:
        known = [*SceneParameters.specs(), *LibraryParameters.specs(), 'target_frame']
        values = read_settings(params, overrides, known)
        self.scene = SceneModel(**values_for(SceneParameters, values))
        self.source = open_source(
            source,
            topic=topic,
            target_frame=str(values.get('target_frame', '')) if frame is None else frame,
            rate=rate,
            intrinsics=read_intrinsics(intrinsics) if intrinsics else None,
            depth_scale=depth_scale,
        )
        self._recall = None
        if recalling:
            values.update({'templates': str(folder)} if folder else {})
            self._recall = SteadyRecall(_library(values_for(LibraryParameters, values)).memory)
        self.frame_id = ''  # the graph's
        self.frame = Frame(np.empty((0, 3)), 0.0, '')
        self.segments: Segments = self.scene.segments
        self.detections: list[Detection] = []  # in the sensor's frame

    def update(self, frame: Frame, repeats: int = 1) -> None:
        """Learn a cloud, as often as asked, and then name its objects."""
        for _ in trange(repeats, delay=1, leave=False, disable=repeats == 1 or None):
            self.learn(frame)
        self.segments = self.scene.segments
        if self._recall:
            self.detections = self._recall.update(self.segments.points, self.segments.labels)

    def dwell_on(self, index: int) -> Frame:
        """Learn one cloud of the source until the graph is still, and return it."""
        frame = next(islice(self.source, index, None), None)
        if frame is None:
            raise ValueError(
                f'{self.source.path}: there is no cloud {index}; they are counted from 0'
            )
        self.update(frame, UPDATES)
        self.check_learned()
        return frame

    def learn(self, frame: Frame) -> None:
        frame_id = self.source.target_frame or frame.frame_id
        if frame_id != self.frame_id:  # two frames are never mixed in one graph
            self.scene.reset()
        if self._recall and frame.frame_id != self.frame.frame_id:
            self._recall.reset()
        self.frame_id, self.frame = frame_id, frame
        self.scene.update(frame.points, frame.stamp, frame.pose)

    @property
    def sightings(self) -> list[Sighting]:
        """The last frame's objects, all in the graph's frame."""
        by_id = {detection.object_id: detection for detection in self.detections}
        to_graph = np.eye(4) if self.frame.pose is None else self.frame.pose
        return [
            Sighting.of(tracked, by_id.get(tracked.id), to_graph, recalled=bool(self._recall))
            for tracked in self.scene.objects
        ]

    @property
    def record(self) -> dict[str, Any]:
        objects = [sighting.record() for sighting in self.sightings]
        return {'stamp': self.frame.stamp, 'frame_id': self.frame_id, 'objects': objects}

    def check_learned(self) -> None:
        """An empty graph is a mistake in the input or the filters, not a scene without objects."""
        if not len(self.scene):
            why = self.scene.counts.why_empty or 'there are too few points for a graph'
            raise ValueError(f'{self.source.path}: {why}')

    def plot(self, path: Path) -> None:
        from gng_perception.viz.plots import plot_scene  # matplotlib takes a while

        plot_scene(path, self.scene.graph, self.sightings, self.frame)


def _library(values: dict[str, Any]) -> TemplateLibrary:
    library = TemplateLibrary(**values)
    if values.get('templates'):
        library.store.folder.stat()  # a node waits for the folder to appear; here it is a typo
    for problem in library.problems:
        click.echo(problem, err=True)
    return library
