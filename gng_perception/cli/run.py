"""The pipeline over a file or a recording, as the command line's options ask for it."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import click
from tqdm import trange

from gng_perception.cli import report
from gng_perception.cli.settings import read_settings, values_for
from gng_perception.formats.depth import read_intrinsics
from gng_perception.geometry import make_pose
from gng_perception.grasping import Grasp
from gng_perception.io.frames import Frame, Inputs
from gng_perception.io.sources import open_source
from gng_perception.pipeline import Pipeline
from gng_perception.ros.parameters.gng import GngNodeParameters
from gng_perception.ros.parameters.grasp import GraspParameters
from gng_perception.scene import SceneModel, SceneParameters
from gng_perception.shapes import LibraryParameters, TemplateLibrary
from gng_perception.viz.markers import hand_lines

# How often a single cloud is learned: a second of a camera's frames, after which the graph has
# converged. The benchmarks use the same number.
UPDATES = 30


class Run(Pipeline):
    """The pipeline as the command line's options configure it. `recalling` enables naming."""

    def __init__(
        self,
        *,
        source: Path,
        topic: str,
        frame: str | None,
        intrinsics: str | None,
        depth_scale: float | None,
        camera_info: str,
        colour: str,
        params: Sequence[str],
        overrides: Sequence[str],
        folder: Path | None = None,
        rate: float = 10.0,
        recalling: bool = True,
    ) -> None:
        node = GngNodeParameters()
        known = [*node.specs(), *LibraryParameters.specs(), *GraspParameters.specs()]
        values = read_settings(params, overrides, known)
        self.hand = GraspParameters(**values_for(GraspParameters.specs(), values))
        values.update({} if frame is None else {'target_frame': frame})
        self.settings = settings = node.changed(values_for(node.declared(values), values))
        scene = SceneModel(**settings.only(SceneParameters))
        self.source = open_source(
            source,
            topic=topic,
            target_frame=settings.target_frame,
            rate=rate,
            intrinsics=read_intrinsics(intrinsics) if intrinsics else None,
            depth_scale=depth_scale,
            camera_info=camera_info,
            colour=colour,
            inputs=Inputs(
                settings.topics,
                lambda *sent: settings.sensor_for(*sent)[1].sensor_frame,
                settings.body_padding if settings.filter_body else None,
                settings.frame_prefix,
            ),
        )
        for name in self.source.absent_topics:
            click.echo(f'{source}: no clouds on {name}', err=True)
        for problem in self.source.problems:
            click.echo(f'{source}: {problem}', err=True)
        values.update({'templates': str(folder)} if folder else {})
        library = _library(values_for(LibraryParameters.specs(), values)) if recalling else None
        super().__init__(scene, library.memory if library else None)
        self._reported: set[str] = set()

    def update(self, frame: Frame, repeats: int = 1) -> None:
        """Learn a cloud, as often as asked, and then name its objects."""
        name, sensor = self.settings.sensor_for(frame.topic, frame.frame_id)
        if sensor.sensor_frame and frame.origin is not None and frame.orientation is not None:
            frame = frame.seen_from(sensor.sensor_frame, make_pose(frame.origin, frame.orientation))
        self.scene.filters = {name: sensor}
        for _ in trange(repeats, delay=1, leave=False, disable=repeats == 1 or None):
            self.learn(frame, self.source.target_frame, name)
        self.recall()
        for text in self.problems + self.notices * (repeats == 1):
            if (kind := text.rpartition(':')[2]) not in self._reported:
                self._reported.add(kind)
                click.echo(text, err=True)

    def repeat_frame(self, index: int) -> Frame:
        """Learn one cloud of the source UPDATES times, and return the frame as it was read."""
        frame = next(islice(self.source, index, None), None)
        if frame is None:
            raise ValueError(
                f'{self.source.path}: there is no cloud {index}; they are counted from 0'
            )
        self.update(frame, UPDATES)
        self.check_learned()
        return frame

    @property
    def record(self) -> dict[str, Any]:
        objects = [report.record(found) for found in self.reports]
        return {'stamp': self.frame.stamp, 'frame_id': self.frame_id, 'objects': objects}

    def check_learned(self) -> None:
        """Raise ValueError if the graph is empty, which means bad input or filters."""
        if not len(self.scene):
            why = self.scene.counts.why_empty or 'there are too few points for a graph'
            raise ValueError(f'{self.source.path}: {why}')

    def plot(self, path: Path, grasps: Sequence[Grasp] = ()) -> None:
        from gng_perception.viz.plots import plot_scene  # matplotlib takes a while

        hands = [hand_lines(each, self.hand) for each in grasps]
        plot_scene(path, self.scene.graph, self.reports, self.frame, hands)


def _library(values: dict[str, Any]) -> TemplateLibrary:
    library = TemplateLibrary(**values)
    if values.get('templates'):
        library.store.folder.stat()  # a node waits for the folder to appear; here it is a typo
    for problem in library.problems:
        click.echo(problem, err=True)
    return library
