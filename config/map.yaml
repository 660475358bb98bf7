# For mapping a building with any sensors: what was seen is kept until it is seen to be gone.
# Set `target_frame` too, and call ~/save when the map is done.
/**/gng:
  ros__parameters:
    memory_time: .inf
    # About 400 MB when it is full.
    max_nodes: 2000000
    # However close the sensor comes, a square metre of floor takes about 70 nodes.
    min_node_spacing: 0.1
