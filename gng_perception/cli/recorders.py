"""What `gng replay` keeps of each cloud: a summary, a file of detections and a bag."""

from __future__ import annotations

import csv
import json
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from gng_perception.cli.report import counted, table
from gng_perception.cli.run import Run
from gng_perception.formats.atomic import replacing
from gng_perception.io import scene_messages
from gng_perception.io.bag_writer import new_bag, transform_message
from gng_perception.messages import objects as object_messages
from gng_perception.messages import recall as recall_messages
from gng_perception.messages.cdr import Header
from gng_perception.messages.markers import MarkerStream
from gng_perception.viz.markers import OverlayRecorder, recall_markers, scene_markers

Recorder = Callable[[Run], None]

CLOUD, MARKERS = 'sensor_msgs/msg/PointCloud2', 'visualization_msgs/msg/MarkerArray'
DETECTIONS = 'vision_msgs/msg/Detection3DArray'
CSV_HEADER = 'stamp,frame_id,id,name,score,x,y,z,qx,qy,qz,qw,length,width,height,vx,vy,vz'


class Summary:
    def __init__(self) -> None:
        self.learned = False  # whether any cloud gave a graph
        self.clouds = 0
        self._names: Counter[str] = Counter()
        self._started = time.perf_counter()
        self._seconds = 0.0

    def record(self, run: Run) -> None:
        self.learned |= bool(len(run.scene))
        self.clouds += 1
        self._names.update({found.name for found in run.detections if found.name})
        self._seconds = time.perf_counter() - self._started

    def text(self, run: Run) -> str:
        names = self._names.most_common()
        return '\n'.join(
            [
                f'{counted(self.clouds, "cloud")} in {self._seconds:.1f} s; '
                f'the graph ends with {counted(len(run.scene), "node")}',
                *run.source.skipped_lines(),
                *(f'named in {counted(count, "cloud")}: {name}' for name, count in names),
                f'in the last cloud: {table(run.reports, run.frame_id)}',
            ]
        )


@contextmanager
def detections_recorder(path: Path) -> Iterator[Recorder]:
    """Yield a recorder that writes a JSON line per cloud or, to a CSV file, a row per object."""
    with replacing(path) as scratch, scratch.open('w', encoding='utf-8', newline='') as file:
        if path.suffix.lower() == '.csv':
            rows = csv.writer(file)
            rows.writerow(CSV_HEADER.split(','))
            yield lambda run: rows.writerows(_csv_rows(run.record))
        else:
            yield lambda run: print(json.dumps(run.record, ensure_ascii=False), file=file)


def _csv_rows(record: dict[str, Any]) -> Iterator[list[Any]]:
    for found in record['objects']:
        box = found['box']
        who = [
            _escape_formula(record['frame_id']),
            found['id'],
            _escape_formula(found['name'] or ''),
            found['score'],
        ]
        where = [*box['position'], *box['orientation'], *box['size'], *found['velocity']]
        yield [record['stamp'], *who, *where]


def _escape_formula(text: str) -> str:
    """Prefix a quote to text that a spreadsheet would otherwise run as a formula."""
    return "'" + text if text.startswith(('=', '+', '-', '@')) else text


@contextmanager
def bag_recorder(path: Path, storage: str) -> Iterator[Recorder]:
    topics = _Topics()
    with new_bag(path, storage) as bag:

        def record(run: Run) -> None:
            received = run.frame.received_ns or run.frame.nanoseconds
            for topic, message_type, message in topics.messages(run):
                bag.write(topic, message_type, received, message)

        yield record


class _Topics:
    """The messages that the nodes would publish, under their default names."""

    def __init__(self) -> None:
        self._graph_markers, self._shape_markers = MarkerStream(), MarkerStream()
        self._overlays = OverlayRecorder()

    def messages(self, run: Run) -> Iterator[tuple[str, str, bytes]]:
        frame, graph = run.frame, run.scene.graph
        in_sensor = Header(frame.frame_id, frame.nanoseconds)
        in_graph = Header(run.frame_id, frame.nanoseconds)
        if frame.pose is not None and run.frame_id != frame.frame_id:
            link = transform_message(in_graph, frame.frame_id, frame.pose)
            yield '/tf', 'tf2_msgs/msg/TFMessage', link

        markers = scene_markers(
            graph, overlay := self._overlays.next(run.scene, run.settings.true_colour)
        )
        yield '/gng/markers', MARKERS, self._graph_markers.next(in_graph, markers)
        yield '/gng/graph', CLOUD, scene_messages.graph_message(in_graph, graph)
        yield '/gng/objects', DETECTIONS, object_messages.objects_message(in_graph, run.objects)
        remembered = run.scene.remembered_objects
        yield '/gng/tracks', CLOUD, object_messages.tracks_message(in_graph, remembered)
        for topic, build in scene_messages.CLOUD_TOPICS.items():
            yield topic.replace('~', '/gng'), CLOUD, build(in_sensor, run.scene)

        found = run.detections
        markers = recall_markers(found, overlay.radius)
        yield '/shape_recall/markers', MARKERS, self._shape_markers.next(in_sensor, markers)
        yield '/shape_recall/occupancy', CLOUD, recall_messages.occupancy_message(in_sensor, found)
        detections = recall_messages.detections_message(in_sensor, found)
        yield '/shape_recall/detections', DETECTIONS, detections
        named = object_messages.objects_message(in_graph, run.named_objects)
        yield '/shape_recall/objects', DETECTIONS, named
