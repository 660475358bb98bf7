import ast
from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1] / 'gng_perception'
# From the top. A row imports only from the rows below it.
ROWS = [
    {'cli', 'ros'},
    {'pipeline', 'io', 'messages', 'simulation', 'viz'},
    {'world', 'grasping'},
    {'scene', 'shapes', 'navigation'},
    {'mapping', 'surfaces', 'objects'},
    {'sensing'},
    {'gas', 'memory', 'formats'},
    {'geometry', 'parameters'},
]
# The command starts nodes, and files, messages and pictures share the types of a frame.
MAY_IMPORT_EACH_OTHER = ROWS[0], ROWS[1]
# Surfaces are read from the graph, and objects from both.
READS = {'surfaces': {'mapping'}, 'objects': {'mapping', 'surfaces'}}
ROS = ('rclpy', 'launch', 'tf2_', 'ament_', 'rcl_')


def imports(path):
    if path.suffix != '.py':
        lines = [line.split() for line in path.read_text().splitlines()]
        return [words[1] for words in lines if words[:1] == ['from']]
    names = []
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom):
            names += [f'{node.module}.{alias.name}' for alias in node.names]
        elif isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
    return names


def sources():
    for path in PACKAGE.rglob('*'):
        if path.suffix in ('.py', '.pyx', '.pxd') and path != PACKAGE / '__init__.py':
            yield path.relative_to(PACKAGE).parts[0].partition('.')[0], path


def row_of(name):
    return next((number for number, row in enumerate(ROWS) if name in row), len(ROWS))


def test_every_folder_and_every_module_in_the_root_has_a_row():
    assert {own for own, _ in sources()} == set().union(*ROWS)


def test_a_row_imports_only_from_the_rows_below_it():
    wrong = []
    for own, path in sources():
        for name in imports(path):
            package, other, *_ = [*name.split('.'), '']
            beside = any({own, other} <= row for row in MAY_IMPORT_EACH_OTHER)
            below = row_of(other) > row_of(own) or other in READS.get(own, ())
            if package == PACKAGE.name and not (other == own or below or beside):
                wrong.append(f'{path.relative_to(PACKAGE)} imports {name}')
    assert not wrong


def test_only_ros_imports_ros():
    wrong = [
        f'{path.relative_to(PACKAGE)} imports {name}'
        for own, path in sources()
        for name in imports(path)
        if own != 'ros'
        and (name.startswith(ROS) or name.split('.')[0].endswith(('_msgs', '_srvs')))
    ]
    assert not wrong
