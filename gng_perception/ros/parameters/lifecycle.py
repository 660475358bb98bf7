"""The parameter that every node has. It imports no ROS."""

from __future__ import annotations

from dataclasses import dataclass

from gng_perception.parameters import Parameters, parameter


@dataclass(frozen=True)
class LifecycleParameters(Parameters):
    autostart: bool = parameter(
        True,
        'Configure and activate itself. If false, it waits for a lifecycle manager.',
        read_only=True,
    )
