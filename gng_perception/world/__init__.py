"""The world model that a robot acts on: listed objects, their names, and MoveIt's view of them."""

from gng_perception.world.named import NamedObjects
from gng_perception.world.objects import WorldObject

__all__ = ['NamedObjects', 'WorldObject']
