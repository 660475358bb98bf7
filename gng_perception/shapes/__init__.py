"""Shape recall: templates, their occupancy grids in a Hopfield memory, and poses."""

from gng_perception.shapes.primitives import Primitive
from gng_perception.shapes.recall.detection import Detection
from gng_perception.shapes.recall.memory import RecallParameters, ShapeMemory
from gng_perception.shapes.recall.steady import SteadyRecall
from gng_perception.shapes.store import LibraryParameters, TemplateLibrary, TemplateStore
from gng_perception.shapes.templates import ScannedShape, read_template

__all__ = [
    'Detection',
    'LibraryParameters',
    'Primitive',
    'RecallParameters',
    'ScannedShape',
    'ShapeMemory',
    'SteadyRecall',
    'TemplateLibrary',
    'TemplateStore',
    'read_template',
]
