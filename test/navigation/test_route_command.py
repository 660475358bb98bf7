import json

import numpy as np
import pytest
from command import gng, refusal, usage_error
from courses import yard

from gng_perception.io.graph_file import save_graph

ENDS = '--from', '1,1,0', '--to', '7,1,0'


@pytest.fixture
def saved(tmp_path):
    save_graph(tmp_path / 'yard.npz', yard())
    return tmp_path / 'yard.npz'


def test_it_plans_on_a_saved_graph_and_writes_the_route(saved, tmp_path):
    out, plot = tmp_path / 'route.csv', tmp_path / 'route.png'
    printed = json.loads(gng('route', saved, *ENDS, '--json', '--out', out, '--plot', plot))
    assert 9.4 < printed['length'] < 10.4
    assert np.loadtxt(out, delimiter=',', skiprows=1) == pytest.approx(
        np.array(printed['points']), abs=1e-3
    )
    assert plot.read_bytes().startswith(b'\x89PNG')


def test_it_plans_on_a_cloud_and_on_a_mesh(tmp_path):
    np.savetxt(tmp_path / 'floor.xyz', np.random.default_rng(0).random((8000, 3)) * (8, 3, 0))
    (tmp_path / 'floor.obj').write_text('v 0 0 0\nv 8 0 0\nv 8 3 0\nv 0 3 0\nf 1 2 3 4\n')
    for name in 'floor.xyz', 'floor.obj':
        assert 'a route of 6.0 m' in gng(
            'route', tmp_path / name, '--from', '(1, 1, 0)', '--to', '7 1'
        )


def test_it_takes_the_nodes_parameters_and_says_why_there_is_no_route(saved, tmp_path):
    (tmp_path / 'robot.yaml').write_text('/**/route:\n  ros__parameters:\n    max_step: 0.6\n')
    assert 'a route of 6.' in gng('route', saved, *ENDS, '--params', tmp_path / 'robot.yaml')
    assert 'no values for route' in refusal('route', saved, *ENDS, '--params', 'lidar')
    wide = '--from', '2,2,0', '--to', '6,2,0', '-p', 'robot_radius:=1'
    assert 'too narrow' in refusal('route', saved, *wide, '--plot', tmp_path / 'why.png')
    assert (tmp_path / 'why.png').exists()


def test_bad_input_is_refused(saved, tmp_path):
    assert 'is not X,Y,Z' in usage_error('route', saved, '--from', '1,5,1,5,0', '--to', '7,1,0')
    assert 'No such file' in refusal('route', tmp_path / 'none.pcd', *ENDS)
    assert 'max_slope must be' in refusal('route', saved, *ENDS, '-p', 'max_slope:=20')
    saved.write_bytes(saved.read_bytes()[:-100])
    assert 'yard.npz' in refusal('route', saved, *ENDS)
