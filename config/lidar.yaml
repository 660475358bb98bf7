# For a spinning LiDAR at about 10 Hz. The defaults serve it too; this leaves out the robot's own
# body, and remembers for longer.
/**/gng:
  ros__parameters:
    # Nearer returns are the robot itself.
    min_range: 0.5
    max_range: 80.0
    min_node_spacing: 0.25
    memory_time: 600.0
    # Furniture is to be objects, which only a floor or a wall outgrows.
    min_plane_size: 2.0
