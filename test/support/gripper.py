"""A gripper that hangs over the built-in table, as solids to ray-cast and as a URDF."""

from dataclasses import replace

from stage import on_table

from gng_perception.geometry import upright_pose

CAN = on_table('cylinder', (0.07, 0.07, 0.12), 0.02, 0.04)


def gripper(height=0.15, opening=0.11, x=0.02, y=0.04):
    """Its wrist is the size of the can. `height` is that of the palm's underside."""
    parts = {
        'wrist': on_table('cylinder', CAN.size, x, y, height + 0.03),
        'palm': on_table('box', (0.05, opening + 0.03, 0.03), x, y, height),
        'left': on_table('box', (0.025, 0.015, 0.09), x, y + opening / 2 + 0.0075, height - 0.09),
        'right': on_table('box', (0.025, 0.015, 0.09), x, y - opening / 2 - 0.0075, height - 0.09),
    }
    return [replace(solid, name=name) for name, solid in parts.items()]


def link_xml(name, geometry, origin=''):
    return (
        f'<link name="{name}"><collision name="c">{origin}<geometry>{geometry}</geometry>'
        '</collision></link>'
    )


def urdf_of(solids):
    def geometry(solid):
        x, y, z = solid.size
        if solid.kind == 'box':
            return f'<box size="{x} {y} {z}"/>'
        return f'<cylinder radius="{x / 2}" length="{z}"/>'

    return f'<robot name="r">{"".join(link_xml(s.name, geometry(s)) for s in solids)}</robot>'


def link_poses(solids):
    """In the world."""
    return {solid.name: upright_pose(solid.centre, solid.yaw) for solid in solids}
