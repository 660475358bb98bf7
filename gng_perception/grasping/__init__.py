"""Grasps for a parallel gripper."""

from gng_perception.grasping.grasps import Grasp, find_grasps
from gng_perception.grasping.gripper import Gripper

__all__ = ['Grasp', 'Gripper', 'find_grasps']
