"""The reader gives the values that a real node gets from the same file."""

import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from needs import ros_package

from gng_perception.cli.settings import NODE_PARAMETERS, read_settings
from gng_perception.io.parameter_file import parse_value, read_parameters


def section(name, *lines):
    return f'{name}:\n  ros__parameters:\n' + ''.join(f'    {line}\n' for line in lines)


SCALARS = {
    'y': True,
    'On': True,
    'n': False,
    'OFF': False,
    'tRUE': 'tRUE',
    '"on"': 'on',
    '-7': -7,
    '+7': 7,
    '010': 8,
    '08': 8.0,
    '0x1F': 31,
    '0o7': '0o7',
    '0b1': '0b1',
    '1e3': 1000.0,
    '.5': 0.5,
    '5.': 5.0,
    '-.INF': -math.inf,
    'inf': math.inf,
    '1_000': '1_000',
    '1:30': '1:30',
    '1,5': '1,5',
    '2024-01-31': '2024-01-31',
    'null': 'null',
    '~': '~',
    "''": '',
    "'4'": '4',
    '!!str 4': '4',
    '!!float 4': 4,
    '=': '=',
}
FILES = {
    'a tuple from launch_ros': (
        section('/**', 'crop: !!python/tuple', '- -.inf', '- 0.5'),
        {'crop': [-math.inf, 0.5]},
    ),
    'tabs': (section('gng', 'a: 4\t# metres', 'b:\t[1,\t2]\t'), {'a': 4, 'b': [1, 2]}),
    'a repeated section': (
        section('gng', 'a: 1', 'b: 1') + section('gng', 'b: 2'),
        {'a': 1, 'b': 2},
    ),
    'a repeated name of another type': (section('gng', 'a: 1', 'a: 2.5'), {'a': 1}),
    'a later wildcard': (section('gng', 'a: 1') + section('/**', 'a: 2'), {'a': 2}),
    'a section that is repeated after a wildcard': (
        section('gng', 'a: 1') + section('/**', 'a: 2') + section('gng', 'a: 3'),
        {'a': 2},
    ),
    'other namespaces': (
        section('gng', 'a: 1') + section('/left/gng', 'a: 2') + section('/camera/**', 'b: 3'),
        {'a': 1},
    ),
    'nested and dotted names': (
        section('gng', 'sensors: [head, a2]', 'head:', '  topic: /h', '  b: {c: 1}', 'a2.topic: x'),
        {'sensors': ['head', 'a2'], 'head.topic': '/h', 'head.b.c': 1, 'a2.topic': 'x'},
    ),
    'keys that look like values': (section('gng', 'on: 1', '5: 2'), {'on': 1, '5': 2}),
    'two documents': (section('gng', 'a: 1') + '---\n' + section('gng', 'b: 2'), {'a': 1, 'b': 2}),
    'anchors': (section('gng', 'a: &x 1', 'b: &x 2'), {'a': 1, 'b': 2}),
    'an empty list': (section('gng', 'sensors: []'), {'sensors': []}),
    'only comments': ('# gng:\n', {}),
    **{text: (section('gng', f'a: {text}'), {'a': value}) for text, value in SCALARS.items()},
}


@pytest.fixture(scope='module')
def path(tmp_path_factory):
    return tmp_path_factory.mktemp('parameters') / 'p.yaml'


@pytest.fixture(scope='module')
def read_by_ros():
    rclpy = ros_package('rclpy')
    context = rclpy.Context()
    rclpy.init(args=[], context=context, signal_handler_options=rclpy.SignalHandlerOptions.NO)

    def read(path):
        node = rclpy.create_node(
            'gng',
            context=context,
            cli_args=['--ros-args', '--params-file', str(path)],
            enable_rosout=False,
            start_parameter_services=False,
        )
        values = {name: p.value for name, p in node._parameter_overrides.items()}
        node.destroy_node()
        return {name: [] if value is None else value for name, value in values.items()}

    keeps_dds_open = rclpy.create_node('idle', context=context)
    yield read
    keeps_dds_open.destroy_node()
    rclpy.shutdown(context=context)


def exactly(values):
    """So that 1, 1.0 and True differ."""
    return {name: repr(value) for name, value in values.items()}


@pytest.mark.parametrize(('text', 'values'), FILES.values(), ids=FILES)
def test_a_file_gives_these_values(path, text, values):
    path.write_text(text, 'utf-8')
    assert exactly(read_parameters(path, 'gng')) == exactly(values)


@pytest.mark.parametrize(('text', 'values'), FILES.values(), ids=FILES)
def test_ros_gives_them_too(path, read_by_ros, text, values):
    path.write_text(text, 'utf-8')
    assert exactly(read_by_ros(path)) == exactly(values)


names = st.sampled_from(['gng', '/gng', '/**', '/*', '/**/gng', '/**/*', '/*/gng', '/a/**', 'b'])
values = st.one_of(
    st.sampled_from([*SCALARS, '[1, 2]', '[.inf, 0.0]', '[a, "1"]', '[y, n]', '[]']),
    st.from_regex(r'[-+]?[0189.][019.eEx_]{0,2}', fullmatch=True),
)
lines = st.builds('{}: {}'.format, st.sampled_from(['a', 'b', 'head.topic']), values)
sections = st.builds(
    lambda name, rest: section(name, *rest), names, st.lists(lines, min_size=1, max_size=4)
)


@settings(max_examples=150)
@given(st.lists(sections, max_size=5))
def test_a_random_file_gives_what_ros_gives(path, read_by_ros, parts):
    path.write_text(''.join(parts) + section('/gng', 'last: 1'), 'utf-8')
    assert exactly(read_parameters(path, 'gng')) == exactly(read_by_ros(path))


@pytest.mark.parametrize('text', SCALARS)
def test_a_value_on_the_command_line_is_typed_alike(text):
    assert repr(parse_value(text)) == repr(SCALARS[text])


@pytest.mark.parametrize('name', ['gng', '/**', '/**/gng', '/robot/gng', '/*/gng', '/robot/**'])
@pytest.mark.parametrize('encoding', ['utf-8', 'utf-8-sig', 'utf-16'])
def test_a_node_gets_its_own_sections_however_they_are_named(path, name, encoding):
    text = section(name, 'max_range: 4', '', 'use_sim_time: true') + section('b', 'max_range: 9')
    path.write_bytes(text.replace('\n', '\r\n').encode(encoding))
    assert read_parameters(path, 'gng') == {'max_range': 4}


def test_a_namespace_gets_its_wildcards_and_not_those_of_another(path):
    nested = 'robot:\n  gng:\n    ros__parameters:\n      c: 3\n'
    path.write_text(
        section('/*/gng', 'a: 1') + section('/robot/*', 'b: 2') + nested + section('/x/**', 'c: 4')
    )
    assert read_parameters(path, 'gng') == {'a': 1, 'b': 2, 'c': 3}


@pytest.mark.parametrize(
    ('text', 'cause'),
    [
        ('max_range: 4', 'ros__parameters'),
        ('gng:\n  max_range: 4', 'ros__parameters'),
        ('gng:\n  ros__parameters\xa0:\n    a: 4', r'ros__parameters\\xa0'),
        ('a: [', 'YAML'),
        (section('gng', 'a: &x 1', 'b: *x'), 'line 4: ROS takes no aliases'),
        (section('gng', 'target_frame:'), 'line 3: target_frame has no value'),
        (section('/left/gng', 'a: 1') + section('/right/gng', 'a: 2'), '/left and /right'),
    ],
)
def test_a_file_without_one_meaning_is_refused(path, text, cause):
    path.write_text(text)
    with pytest.raises(ValueError, match=cause):
        read_parameters(path, 'gng')


def test_the_command_takes_each_value_from_the_node_that_has_the_parameter(path, capsys):
    path.write_text(
        section('/**', 'max_nodes: 100', 'max_rate: 1', 'target_frame: map')
        + section('gng', 'max_nodes: 500', 'target_frame: odom')
        + section('shape_recall', 'max_rate: 2', 'max_range: 3')
    )
    values = read_settings([str(path)], [], NODE_PARAMETERS)
    assert values == {'max_nodes': 500, 'max_rate': 2, 'target_frame': 'odom'}
    assert capsys.readouterr().err == f'{path}: max_range is ignored: it belongs under "gng:"\n'


def test_the_command_reports_a_file_for_other_nodes_and_carries_on(path, capsys):
    path.write_text(section('/**', 'use_sim_time: true') + section('gng_node', 'max_nodes: 50'))
    assert read_settings([str(path)], [], NODE_PARAMETERS) == {}
    assert 'no values for gng' in capsys.readouterr().err
