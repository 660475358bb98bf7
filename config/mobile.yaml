# For a wheeled robot with any sensors. navigation.launch.py applies it before your presets.
/**/gng:
  ros__parameters:
    # A camera would otherwise leave nodes 3 cm apart on the floor, at several times the cost.
    min_node_spacing: 0.1
