"""Between MoveIt's messages and the core's bodies. No other module imports moveit_msgs."""

from __future__ import annotations

import numpy as np
from geometry_msgs.msg import Point
from moveit_msgs.msg import AttachedCollisionObject, CollisionObject, PlanningSceneComponents
from moveit_msgs.srv import GetPlanningScene
from shape_msgs.msg import Mesh, MeshTriangle, SolidPrimitive

from gng_perception.geometry import transform
from gng_perception.geometry.boxes import Box
from gng_perception.ros.nodes.route_messages import pose_message, pose_of
from gng_perception.world.collision import Solid, bounds
from gng_perception.world.planning_scene import Change, Operation

__all__ = ['AttachedCollisionObject', 'CollisionObject', 'GetPlanningScene']

TYPES = {
    'box': SolidPrimitive.BOX,
    'sphere': SolidPrimitive.SPHERE,
    'cylinder': SolidPrimitive.CYLINDER,
    'cone': SolidPrimitive.CONE,
}
KINDS = {number: kind for kind, number in TYPES.items()}


def collision_object(change: Change) -> CollisionObject:
    """A MOVE has only the pose, so the shapes keep their places in the body."""
    message = CollisionObject(
        id=change.id, operation=getattr(CollisionObject, change.operation.name)
    )
    message.header.frame_id = change.frame_id
    if body := change.body:
        message.pose = pose_message(body.pose)
    if body and change.operation is Operation.ADD:
        message.type.key = body.name
        for solid in body.solids:
            sizes = list(map(float, solid.dimensions))
            message.primitives.append(SolidPrimitive(type=TYPES[solid.kind], dimensions=sizes))
            message.primitive_poses.append(pose_message(solid.pose))
        for mesh in body.meshes:
            vertices = [Point(x=x, y=y, z=z) for x, y, z in mesh.vertices.tolist()]
            triangles = [MeshTriangle(vertex_indices=row) for row in mesh.triangles.astype('u4')]
            message.meshes.append(Mesh(vertices=vertices, triangles=triangles))
            message.mesh_poses.append(pose_message(np.eye(4)))
    return message


def scene_request() -> GetPlanningScene.Request:
    """For the ids in the world, and the attached bodies."""
    parts = PlanningSceneComponents
    wanted = parts.WORLD_OBJECT_NAMES | parts.ROBOT_STATE_ATTACHED_OBJECTS
    return GetPlanningScene.Request(components=parts(components=wanted))


def box_of(body: CollisionObject) -> Box | None:
    """Around its primitives and meshes, in the frame of its header."""
    solids = [
        Solid(KINDS[shape.type], tuple(shape.dimensions), pose_of(pose))
        for shape, pose in zip(body.primitives, body.primitive_poses, strict=False)
        if shape.type in KINDS
    ]
    meshes = [
        transform(pose_of(pose), np.array([(v.x, v.y, v.z) for v in mesh.vertices]).reshape(-1, 3))
        for mesh, pose in zip(body.meshes, body.mesh_poses, strict=False)
    ]
    vertices = np.vstack([np.empty((0, 3)), *meshes])
    return bounds(solids, vertices).moved(pose_of(body.pose)) if solids or len(vertices) else None
