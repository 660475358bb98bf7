"""Between MoveIt's messages and the core's bodies."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np
from geometry_msgs.msg import Point
from moveit_msgs.msg import (
    AllowedCollisionEntry,
    AllowedCollisionMatrix,
    CollisionObject,
    PlanningSceneComponents,
)
from moveit_msgs.srv import GetPlanningScene
from shape_msgs.msg import Mesh, MeshTriangle, SolidPrimitive

from gng_perception.geometry import transform
from gng_perception.ros.nodes.pose_messages import pose_message, pose_of
from gng_perception.world.collision import Body, Solid, bounds
from gng_perception.world.contacts import Pair, allowing
from gng_perception.world.planning_scene import Change, Operation

UNDERSIDE = 'bottom'  # a subframe
TYPES = {
    'box': SolidPrimitive.BOX,
    'sphere': SolidPrimitive.SPHERE,
    'cylinder': SolidPrimitive.CYLINDER,
    'cone': SolidPrimitive.CONE,
}
KINDS = {number: kind for kind, number in TYPES.items()}


def collision_object(change: Change) -> CollisionObject:
    """Return the message for a change. A MOVE has only the pose; the shapes move with the body."""
    message = CollisionObject(
        id=change.id, operation=getattr(CollisionObject, change.operation.name)
    )
    message.header.frame_id = change.frame_id
    if body := change.body:
        message.pose = pose_message(body.pose)
    if body and change.operation is Operation.ADD:
        message.type.key = body.name
        message.subframe_names, message.subframe_poses = [UNDERSIDE], [pose_message(body.underside)]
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


def scene_request(with_shapes: bool) -> GetPlanningScene.Request:
    """Return a request for the world's objects, the attached bodies and the allowed collisions."""
    parts = PlanningSceneComponents
    wanted = parts.WORLD_OBJECT_GEOMETRY if with_shapes else parts.WORLD_OBJECT_NAMES
    wanted |= parts.ROBOT_STATE_ATTACHED_OBJECTS | parts.ALLOWED_COLLISION_MATRIX
    return GetPlanningScene.Request(components=parts(components=wanted))


def changed_matrix(
    old: AllowedCollisionMatrix, allowed: Collection[Pair], revoked: Collection[Pair]
) -> AllowedCollisionMatrix | None:
    """Return the whole updated matrix, since MoveIt takes no partial one; None if unchanged."""
    count = len(old.entry_names)
    values = np.array([row.enabled for row in old.entry_values], bool).reshape(count, count)
    defaults = dict(zip(old.default_entry_names, old.default_entry_values, strict=True))
    if not (changed := allowing(old.entry_names, values, defaults, allowed, revoked)):
        return None
    return AllowedCollisionMatrix(
        entry_names=changed[0],
        entry_values=[AllowedCollisionEntry(enabled=row) for row in changed[1].tolist()],
        default_entry_names=old.default_entry_names,
        default_entry_values=old.default_entry_values,
    )


def body_of(body: CollisionObject) -> Body | None:
    """Return the bounding box of the primitives and meshes as a body, in the header's frame."""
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
    pose = pose_of(body.pose)
    return Body(pose, bounds(solids, vertices).moved(pose)) if solids or len(vertices) else None
