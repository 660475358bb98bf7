"""Publishing the whole graph without holding up the clouds."""

from __future__ import annotations

import threading
import time
import traceback
from dataclasses import dataclass
from functools import cached_property

from sensor_msgs.msg import PointCloud2
from visualization_msgs.msg import MarkerArray

from gng_perception.io import scene_messages
from gng_perception.mapping.graph_map import Snapshot
from gng_perception.messages.cdr import Header
from gng_perception.messages.markers import MarkerStream
from gng_perception.ros.runtime.node import ConfiguredNode
from gng_perception.ros.runtime.output import POLL_PERIOD, Output
from gng_perception.scene import SceneGraph
from gng_perception.viz.markers import Overlay, scene_markers

# If building the messages takes over QUICK CPU seconds, they are published less often, so that they
# take about the share DUTY of the time.
QUICK, DUTY = 0.02, 0.1


@dataclass(frozen=True, eq=False)
class MapState:
    header: Header
    snapshot: Snapshot
    overlay: Overlay

    @cached_property
    def graph(self) -> SceneGraph:
        return SceneGraph.of(self.snapshot)


class MapPublisher:
    """~/graph and ~/markers, built from the newest state on a thread of its own."""

    def __init__(self, node: ConfiguredNode) -> None:
        self._warn = node.warn
        self._outputs = [
            Output(node, MarkerArray, '~/markers', self._build_markers),
            Output(node, PointCloud2, '~/graph', self._build_graph, latched=True),
        ]
        self._markers = MarkerStream()
        self._newest: MapState | None = None
        self._shown: MapState
        self._has_new_state, self._closed = threading.Event(), threading.Event()
        self._worker = threading.Thread(target=self._work, daemon=True)
        self._worker.start()

    def show(self, state: MapState) -> None:
        self._newest = state
        self._has_new_state.set()

    def close(self) -> None:
        self._closed.set()
        self._has_new_state.set()
        self._worker.join()

    def _work(self) -> None:
        while not self._closed.is_set():
            if changed := self._has_new_state.wait(POLL_PERIOD):
                self._has_new_state.clear()
            if self._newest and not self._closed.is_set():
                self._shown, started = self._newest, time.thread_time()
                try:
                    for output in self._outputs:
                        output.publish() if changed else output.republish()
                except Exception:  # one bad state must not end the thread
                    self._warn(f'could not publish the graph: {traceback.format_exc()}')
                self._closed.wait((time.thread_time() - started - QUICK) / DUTY)

    def _build_graph(self) -> bytes:
        return scene_messages.graph_message(self._shown.header, self._shown.graph)

    def _build_markers(self) -> bytes:
        markers = scene_markers(self._shown.graph, self._shown.overlay)
        return self._markers.next(self._shown.header, markers)
