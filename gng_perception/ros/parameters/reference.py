"""The default YAML and the parameter reference, from the dataclasses. `make config` writes them."""

from __future__ import annotations

import textwrap
from typing import Any

import yaml

from gng_perception.gas import GasParameters
from gng_perception.io.share import share_directory
from gng_perception.parameters import Parameters
from gng_perception.ros.parameters.gng import (
    CloudPlayerParameters,
    GngNodeParameters,
    SensorParameters,
)
from gng_perception.ros.parameters.grasp import GraspNodeParameters
from gng_perception.ros.parameters.planning_scene import PlanningSceneNodeParameters
from gng_perception.ros.parameters.recall import GridRecallNodeParameters, ShapeRecallNodeParameters
from gng_perception.ros.parameters.route import PathFollowerParameters, RouteNodeParameters

NODES: dict[str, type[Parameters]] = {
    'gng': GngNodeParameters,
    'shape_recall': ShapeRecallNodeParameters,
    'planning_scene': PlanningSceneNodeParameters,
    'grasp': GraspNodeParameters,
    'grid_recall': GridRecallNodeParameters,
    'route': RouteNodeParameters,
    'path_follower': PathFollowerParameters,
    'cloud_player': CloudPlayerParameters,
}

_INTRODUCTION = """\
# Parameters

<!-- Written by `make config` from the dataclasses that declare them. -->

[config/default.yaml](../config/default.yaml) lists them all; copy the lines that you change into
a file of your own, and pass it as `params_file:=` to a launch file, as `--params-file` to a node,
or as `--params` to `gng`.

```yaml
/**/gng:
  ros__parameters:
    target_frame: odom
    max_range: 4
```

`ros2 param set` changes one while the node runs, unless it is marked *at start*. A bad value is
refused with its range, and a misspelt key is reported in the log.

| write | note |
|---|---|
| `max_range: .inf` | No limit |
| `crop_max: [2.0, 2.0, 1.5]` | `4` serves for `4.0`, but ROS refuses a list that mixes the two |
| `crop_min: [-.inf, -.inf, 0.0]` | Only z is limited. `.inf` is a float: write `0.0`, not `0` |
| `-p 'crop_min:=[-.inf, -.inf, 0.0]'` | The same on a command line |
| `[-math.inf, -math.inf, 0.0]` | The same in a Python launch file |
| `target_frame: '1'` | Quote text that looks like a number, or like `y`, `n`, `on` or `off` |

Where several sections of a file match a node, the later one wins, even over a more specific one:
put `/**:` at the top. A repeated section counts where it first appears. ROS takes no YAML aliases.
"""


def default_yaml() -> str:
    lines = [
        '# Every parameter with its default. Written by `make config`.',
        '# ROS needs one type in a list, and .inf is a float: write [-.inf, -.inf, 0.0], not 0.',
    ]
    for node, kind in NODES.items():
        lines += ['', f'/**/{node}:', '  ros__parameters:']
        for name, spec in kind.specs().items():
            lines += textwrap.wrap(
                spec.summary, 100, initial_indent='    # ', subsequent_indent='    # '
            )
            lines.append(f'    {name}: {_as_yaml(spec.default)}')
    return '\n'.join(lines) + '\n'


def reference_page() -> str:
    lines = [_INTRODUCTION]
    sections: dict[str, type[Parameters]] = {
        **{f'Node `{n}`': kind for n, kind in NODES.items()},
        "Each of `gng`'s `sensors`, as `NAME.topic` and so on": SensorParameters,
        '`GrowingNeuralGas`': GasParameters,
    }
    for title, kind in sections.items():
        lines += [f'## {title}', '', '| name | default | takes | meaning |', '|---|---|---|---|']
        for name, spec in kind.specs().items():
            takes = spec.allowed + (', *at start*' if spec.read_only else '')
            lines.append(f'| `{name}` | `{_as_yaml(spec.default)}` | {takes} | {spec.summary} |')
        lines.append('')
    return '\n'.join(lines)


GENERATED = {'config/default.yaml': default_yaml, 'docs/parameters.md': reference_page}


def _as_yaml(value: Any) -> str:
    # ROS takes no empty list in a file.
    return yaml.safe_dump([[''] if value == () else value], default_flow_style=True).strip()[1:-1]


if __name__ == '__main__':
    for path, text in GENERATED.items():
        (share_directory() / path).write_text(text(), 'utf-8')
