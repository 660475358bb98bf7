import json
import sqlite3
from types import SimpleNamespace

import numpy as np
import pytest
from graphs import assert_same, assert_sound
from hypothesis import given
from hypothesis import strategies as st
from layouts import LAYOUTS, laid_out
from needs import ros_package
from scenes import QVGA
from scipy.spatial import cKDTree
from stage import Stage

from gng_perception import SceneModel
from gng_perception.formats.point_layout import xyz_of
from gng_perception.io.tabletop import things


@pytest.fixture(scope='module')
def image():
    points = Stage(QVGA).view(*things()).points.reshape(240, 320, 3)
    points[np.random.default_rng(0).random((240, 320)) < 0.1] = np.nan
    return points


def graph_of(points):
    scene = SceneModel()
    scene.update(points)
    return scene.graph


def assert_learned(message):
    points = xyz_of(message)
    graph = graph_of(points)
    assert_sound(graph)
    returns = points[np.isfinite(points).all(axis=1) & points.any(axis=1)]
    assert len(graph.ids) > 100
    # Far planes have few nodes, so each point is held to the edges of its own nearest node.
    reach = np.zeros(len(graph.ids))
    np.maximum.at(reach, graph.edges, graph.edge_lengths[:, None])
    distances, rows = cKDTree(graph.positions).query(returns)
    assert np.mean(distances < reach[rows]) >= 0.99


@pytest.mark.parametrize('layout', LAYOUTS)
def test_every_layout_gives_the_same_graph(image, layout):
    message = laid_out(image, **LAYOUTS[layout])
    before = bytes(message.data)
    assert_same(graph_of(xyz_of(message)), graph_of(image))
    assert bytes(message.data) == before


@pytest.mark.parametrize(
    ('change', 'cause'),
    [
        ({'fields': []}, "no field 'x'"),
        ({'point_step': 8}, 'does not fit in a point_step'),
        ({'width': 321}, 'do not fit in'),
        ({'width': 100_000}, 'the limit is 20,000,000'),
    ],
)
def test_a_malformed_message_is_refused_with_its_cause(image, change, cause):
    with pytest.raises(ValueError, match=cause):
        xyz_of(SimpleNamespace(**vars(laid_out(image)) | change))


@given(sizes=st.lists(st.integers(0, 40), min_size=4, max_size=4), data=st.data())
def test_any_header_gives_points_or_a_value_error(sizes, data):
    message = laid_out(np.ones((4, 5, 3)))
    message.height, message.width, message.point_step, message.row_step = sizes
    for field in message.fields:
        field.offset, field.datatype = data.draw(st.tuples(st.integers(0, 20), st.integers(0, 11)))
    try:
        points = xyz_of(message)
    except ValueError:
        return
    assert points.shape == (message.height * message.width, 3)


@pytest.mark.parametrize('name', ['harmonic_rgbd', 'ionic_rgbd', 'ionic_lidar'])
def test_recorded_gazebo_clouds_are_learned(data, name):
    with np.load(data / 'gazebo' / f'{name}.npz') as file:
        meta, content = json.loads(str(file['meta'])), file['data']
    fields = [SimpleNamespace(**field, datatype=field['ros_datatype']) for field in meta['fields']]
    assert_learned(SimpleNamespace(**meta | {'fields': fields, 'data': content}))


def test_recorded_ouster_and_26_byte_clouds_are_learned(data):
    deserialize = ros_package('rclpy.serialization').deserialize_message
    kind = ros_package('sensor_msgs.msg').PointCloud2
    bag = data / 'bags/ouster_os1_64_ros2/ouster_os1_64_ros2.db3'
    database = sqlite3.connect(f'{bag.as_uri()}?immutable=1', uri=True)
    (ouster,) = database.execute('SELECT data FROM messages').fetchone()
    database.close()
    for serialised in ouster, (data / 'bags/lidar_step26_pointcloud2.cdr').read_bytes():
        assert_learned(deserialize(serialised, kind))
