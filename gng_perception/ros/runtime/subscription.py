"""A subscription that matches any publisher's QoS, and processes only the newest message."""

from __future__ import annotations

import itertools
import math
import threading
import time
import traceback
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from gng_perception.ros.runtime.node import ConfiguredNode
from gng_perception.ros.runtime.output import POLL_PERIOD
from gng_perception.ros.runtime.polled import Polled

# Seconds without a message before that is reported. Discovery may take a second by itself.
SILENCE_TIMEOUT = 3.0
# Dropping some messages is normal for a fast sensor. It is overload if over half are dropped during
# OVERLOAD_REPORTS calls of `figures`, and at least OVERLOAD_MESSAGES have come.
OVERLOAD_REPORTS, OVERLOAD_MESSAGES = 5, 8
MAX_SLOTS = 16
# The clouds that this package's nodes publish as ~/NAME. They are not suggested as sensor input.
OUTPUTS = (
    'graph',
    'segments',
    'ground',
    'obstacles',
    'tracks',
    'occupancy',
    'nearby',
    'sensors',
    'hazards',
)


@dataclass(frozen=True)
class _Counts:
    time: float
    received: int
    dropped: int
    skipped: int


class LatestSubscription:
    """Hands serialised messages to `handle` on a thread of its own, newest only.

    The executor stays free for transforms, services and counting. `handle` raises ValueError to
    skip a message. `max_rate` gives a deliberate limit in Hz, which is not reported as overload.
    Messages with different `slot`s, as of several sensors, do not displace each other. It runs
    only while the node is active. If it is `polled`, no message wakes the node, and there is no
    thread: each call of `poll` handles the newest.
    """

    def __init__(
        self,
        node: ConfiguredNode,
        kind: type,
        topic: str,
        handle: Callable[[bytes], None],
        max_rate: Callable[[], float] = lambda: math.inf,
        slot: Callable[[bytes], str] = lambda _: '',
        polled: bool = False,
    ) -> None:
        self._group = Polled() if polled else None
        self._node, self._kind, self._topic, self._handle = node, kind, topic, handle
        self._max_rate, self._slot = max_rate, slot
        self._condition = threading.Condition()
        self._waiting: dict[str, bytes] = {}  # the slot that has waited longest first
        self._latest, self._source = b'', 0  # the last message, and its subscription's number
        self._closed, self._rate_limited = True, False
        self._heard = time.monotonic()
        self._reports = deque([_Counts(self._heard, 0, 0, 0)], maxlen=OVERLOAD_REPORTS)
        self._seconds: list[float] = []
        self._skip_reason, self._last_was_skipped = '', False
        self.received = self.processed = self.dropped = self.skipped = 0

        self._topic_name = node.resolve_topic_name(topic)
        self._numbers = itertools.count()
        self._switched = 0.0
        node.while_active(self._start, self._stop)
        node.every(1.0 if polled else POLL_PERIOD, self._match_publishers)

    def _start(self) -> None:
        # Best effort connects to every publisher, so it serves until one is known.
        self._policies = ReliabilityPolicy.BEST_EFFORT, DurabilityPolicy.VOLATILE
        self._subscriptions = [self._subscribe()]
        self._closed, self._heard, self._latest = False, time.monotonic(), b''
        self._worker = threading.Thread(target=self._work, daemon=True)
        if not self._group:
            self._worker.start()

    def _stop(self) -> None:
        """Unsubscribe, and wait until the message being handled is done."""
        with self._condition:
            while self._subscriptions:
                self._node.destroy_subscription(self._subscriptions.pop())
            self._closed, self._waiting = True, {}
            self._condition.notify()
        if not self._group:
            self._worker.join()

    def poll(self) -> None:
        """Handle the newest message, if one has come. Any thread may call this."""
        with self._condition:
            for subscription in self._subscriptions:
                if taken := subscription.handle.take_message(self._kind, True):
                    subscription.callback(taken[0])
            while self._waiting:
                self._process(self._waiting.popitem()[1])

    @property
    def in_use(self) -> bool:
        """Whether the topic was remapped, or has had a message."""
        unmapped = self._node.resolve_topic_name(self._topic, only_expand=True)
        return bool(self.received) or self._topic_name != unmapped

    def problem(self) -> str:
        """Why messages are not being processed, if that is so."""
        if time.monotonic() - self._heard >= SILENCE_TIMEOUT:
            return self._why_silent()
        if self._last_was_skipped or self.skipped > self._reports[-1].skipped:
            return self._skip_reason
        now, then = self._counts(), self._reports[0]
        received, dropped = now.received - then.received, now.dropped - then.dropped
        if received >= OVERLOAD_MESSAGES and dropped > received / 2 and not self._rate_limited:
            return (
                f'overloaded: dropped {dropped} of the last {received} messages on '
                f'{self._topic_name}'
            )
        return ''

    def figures(self) -> dict[str, str]:
        """Rates and times since the last call, and totals since the start."""
        now, then = self._counts(), self._reports[-1]
        self._reports.append(now)
        rate = (now.received - then.received) / (now.time - then.time)
        seconds, self._seconds = self._seconds, []
        return {
            'input rate (Hz)': f'{rate:.1f}',
            'processing time (ms)': f'{1000 * sum(seconds) / max(len(seconds), 1):.1f}',
            'processed frames': str(self.processed),
            'dropped frames': str(self.dropped),
            'skipped frames': str(self.skipped),
        }

    def _counts(self) -> _Counts:
        return _Counts(time.monotonic(), self.received, self.dropped, self.skipped)

    def _why_silent(self) -> str:
        topic, kind = self._topic_name, self._kind.__name__
        publishers = self._node.get_publishers_info_by_topic(topic)
        if any(publisher.topic_type.endswith(f'/{kind}') for publisher in publishers):
            return (
                f'{topic} has a publisher, but nothing has come for {SILENCE_TIMEOUT:.0f} s. Is it '
                "paused? If its messages are large, start it with this package's fastdds.xml"
            )
        others = [
            name
            for name, types in self._node.get_topic_names_and_types()
            if any(type_.endswith(f'/{kind}') for type_ in types) and self._could_be_input(name)
        ]
        return f'no publisher of {kind} on {topic}; topics to try: {", ".join(others) or "none"}'

    def _could_be_input(self, topic: str) -> bool:
        """Whether to suggest a topic as the input.

        It must have a publisher, and not be one of this package's outputs of another name.
        """
        parent, _, name = topic.rpartition('/')
        if (
            not self._node.count_publishers(topic)
            or parent == self._node.get_fully_qualified_name()
        ):
            return False
        nodes = {info.node_name for info in self._node.get_publishers_info_by_topic(topic)}
        # A publisher can be discovered before its node's name is.
        is_private = nodes <= {parent.rpartition('/')[2], '_NODE_NAME_UNKNOWN_'}
        return not (is_private and name in OUTPUTS) or name == self._topic.rpartition('/')[2]

    def _subscribe(self) -> Any:
        reliability, durability = self._policies
        qos = QoSProfile(
            depth=1 if self._group else 2, reliability=reliability, durability=durability
        )
        number = next(self._numbers)
        return self._node.create_subscription(
            self._kind,
            self._topic,
            lambda message: self._receive(message, number),
            qos,
            raw=True,
            callback_group=self._group,
        )

    def _match_publishers(self) -> None:
        """Use the strongest QoS that all publishers offer: large messages need the retries."""
        # The old subscription stays until the new one has surely connected.
        if len(self._subscriptions) > 1 and time.monotonic() - self._switched > 1:
            with self._condition:  # not during a poll
                self._node.destroy_subscription(self._subscriptions.pop(0))
        publishers = self._node.get_publishers_info_by_topic(self._topic_name)
        offers = [publisher.qos_profile for publisher in publishers]
        reliable = offers and all(q.reliability == ReliabilityPolicy.RELIABLE for q in offers)
        latched = reliable and all(q.durability == DurabilityPolicy.TRANSIENT_LOCAL for q in offers)
        policies = (
            ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT,
            DurabilityPolicy.TRANSIENT_LOCAL if latched else DurabilityPolicy.VOLATILE,
        )
        if policies != self._policies:
            self._policies, self._switched = policies, time.monotonic()
            self._subscriptions.append(self._subscribe())

    def _receive(self, serialised: bytes, source: int) -> None:
        # During a QoS switch both subscriptions deliver. The new one takes over with its first
        # message, which is dropped if the old one has already delivered it.
        doubled = source < self._source or (source > self._source and serialised == self._latest)
        self._source = max(source, self._source)
        if doubled:
            return
        self._latest, self._heard, slot = serialised, time.monotonic(), self._slot(serialised)
        self.received += 1
        with self._condition:
            if slot not in self._waiting and len(self._waiting) == MAX_SLOTS:
                slot = next(iter(self._waiting))
            self.dropped += slot in self._waiting
            self._waiting[slot] = serialised
            self._condition.notify()

    def _work(self) -> None:
        while True:
            with self._condition:
                self._condition.wait_for(lambda: self._closed or self._waiting)
                if self._closed:
                    return
                serialised = self._waiting.pop(next(iter(self._waiting)))
            started = time.perf_counter()
            self._process(serialised)
            with self._condition:
                pause = started + 1 / self._max_rate() - time.perf_counter()
                self._rate_limited = pause > 0
                self._condition.wait_for(lambda: self._closed, pause)

    def _process(self, serialised: bytes) -> None:
        started = time.perf_counter()
        try:
            self._handle(serialised)
        except Exception as error:  # one bad frame must not end the node, even through a bug
            cause = str(error) if isinstance(error, ValueError) else traceback.format_exc()
            self._skip_reason, self._last_was_skipped = f'skipped a message: {cause}', True
            self.skipped += 1
            self._node.warn(self._skip_reason)
        else:
            self.processed += 1
            self._last_was_skipped = False
            self._seconds = [*self._seconds[-99:], time.perf_counter() - started]
