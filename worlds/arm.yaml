# For the arm, on top of the depth_camera preset.
/**/gng:
  ros__parameters:
    # The wrist camera sees its own fingers, which the URDF removes.
    min_range: 0.05
    # The table stays in the planning scene, however long the camera looks away.
    memory_time: .inf
    # The workspace: the table, and not the floor.
    crop_min: [-1.0, -1.0, 0.6]
    crop_max: [1.0, 1.0, 1.5]
/**/shape_recall:
  ros__parameters:
    publish_tf: true
