import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rosbags.typesys import Stores, get_typestore

from gng_perception.messages.tf_log import MAX_SERIES, TfLog

STORE = get_typestore(Stores.ROS2_JAZZY)
SECOND = 10**9


def message(*entries, little_endian=True):
    """Each entry is a child frame and its stamp."""

    def make(name, *fields):
        return STORE.types[name.replace('/', '/msg/')](*fields)

    def stamped(child, stamp):
        time = make('builtin_interfaces/Time', *divmod(stamp, SECOND))
        shift = make('geometry_msgs/Vector3', 1.0, 2.0, 3.0)
        pose = make('geometry_msgs/Transform', shift, make('geometry_msgs/Quaternion', 0, 0, 0, 1))
        header = make('std_msgs/Header', time, child[::2])
        return make('geometry_msgs/TransformStamped', header, child, pose)

    whole = make('tf2_msgs/TFMessage', [stamped(*entry) for entry in entries])
    return bytes(STORE.serialize_cdr(whole, whole.__msgtype__, little_endian=little_endian))


def log_of(messages):
    log = TfLog()
    for each in messages:
        log.add(each)
    return log


@given(st.lists(st.text(max_size=19), min_size=1, max_size=6), st.booleans())
def test_only_the_messages_around_a_stamp_are_given_and_each_once(names, little_endian):
    messages = [
        message(*((name, SECOND + 10 * k) for name in names), little_endian=little_endian)
        for k in range(6)
    ]
    log = log_of(messages[k] for k in np.random.default_rng(0).permutation(6))
    assert log.take_around(SECOND + 25) == messages[2:4]
    assert log.take_around(SECOND + 35) == [messages[4]]
    assert log.take_around(0) == [messages[5]]


def test_a_slow_frame_is_not_lost_among_a_fast_one():
    slow = [message(('odom', k * SECOND)) for k in (1, 2)]
    fast = [message(('hand', SECOND + k * SECOND // 100)) for k in range(100)]
    assert set(log_of([slow[0], *fast, slow[1]]).take_around(1_505_000_000)) == {
        *slow,
        *fast[50:52],
    }


def test_each_frame_of_a_message_counts_at_its_own_stamp():
    messages = [message(('hand', k * SECOND), ('odom', (k + 3) * SECOND)) for k in range(1, 7)]
    assert set(log_of(messages).take_around(4 * SECOND + 1)) == {*messages[3:5], *messages[:2]}


def test_it_forgets_what_is_old_or_from_before_a_restart():
    messages = [message(('hand', k * SECOND)) for k in range(1, 31)]
    assert log_of(messages).take_around(SECOND) == [messages[19]]
    assert log_of([*messages, messages[0]]).take_around(0) == [messages[0]]
    many = [message((f'object_{k}', SECOND)) for k in range(2 * MAX_SERIES)]
    assert log_of(many).take_around(0) == many[MAX_SERIES:]


def test_a_truncated_message_is_refused():
    with pytest.raises(ValueError, match='damaged'):
        TfLog().add(message(('hand', SECOND), ('foot', SECOND))[:70])
