"""The scene model: sensing, mapping and segmentation, frame by frame."""

from gng_perception.objects.categories import ImageBox
from gng_perception.objects.record import Recognition, RememberedObject, TrackedObject
from gng_perception.scene.classes import Segments
from gng_perception.scene.graph import SceneGraph, Surface
from gng_perception.scene.model import SceneModel
from gng_perception.scene.parameters import SceneParameters

__all__ = [
    'ImageBox',
    'Recognition',
    'RememberedObject',
    'SceneGraph',
    'SceneModel',
    'SceneParameters',
    'Segments',
    'Surface',
    'TrackedObject',
]
