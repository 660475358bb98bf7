"""Where a wheeled robot can drive on a graph, and routes over it."""

from gng_perception.navigation.cloud import graph_of_cloud
from gng_perception.navigation.ends import NoRoute
from gng_perception.navigation.parameters import RouteParameters
from gng_perception.navigation.routes import find_route, plan_route
from gng_perception.navigation.terrain import Terrain

__all__ = ['NoRoute', 'RouteParameters', 'Terrain', 'find_route', 'graph_of_cloud', 'plan_route']
