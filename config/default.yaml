# Every parameter with its default. Written by `make config`.
# ROS needs one type in a list, and .inf is a float: write [-.inf, -.inf, 0.0], not 0.

/**/gng:
  ros__parameters:
    # Nearer points are not learned. [m]
    min_range: 0.0
    # Farther points are not learned. [m]
    max_range: .inf
    # The low corner of the box to learn, in the graph's frame. [m]
    crop_min: [-.inf, -.inf, -.inf]
    # The high corner of the box to learn, in the graph's frame. [m]
    crop_max: [.inf, .inf, .inf]
    # The frame of the sensor itself, through tf2, if its clouds come in another, such as base_link
    # or map. Without it, such clouds clear no ghosts.
    sensor_frame: ''
    # The nodes to spend on one sensor's view, which sets the resolution and the time that a cloud
    # takes. 0: from the data, about 1,500 for a depth camera and 5,000 for 64 rings.
    view_nodes: 0
    # The most nodes that the map holds; beyond that the longest unseen go, the nearest last. A view
    # gets at most half of it. 0: a hundred of the largest view, on top of a loaded map.
    max_nodes: 0
    # Nodes on large planes are at least about this far apart, and a third of it on objects. Raise
    # it for a smaller map. [m]
    min_node_spacing: 0.0
    # How fast the graph adapts: for every ten steps, a cloud may move one node from where it is
    # least useful to where the error is largest. At 30 Hz, every other does. 0 turns learning off,
    # leaving the cover.
    steps_per_frame: 2000
    # How long a node that is hidden or out of view is remembered. A loaded one is kept, and so is
    # one within 8 m of a sensor that has a pose, since it may be in the way. [s]
    memory_time: 60.0
    # How far from the sensor such a node is remembered. [m]
    memory_distance: .inf
    # The same seed and clouds give the same graph.
    seed: 0
    # Find planes and objects. Without, all nodes are of class object, and have no label.
    find_objects: true
    # A flat surface this long is a support or a wall, even with nothing on it, unless it is the
    # face of a carton. It grows in scenes larger than a room. [m]
    min_plane_size: 0.55
    # How long an object that has gone from sight may return under its id. [s]
    occlusion_time: 2.0
    # Configure and activate itself. If false, it waits for a lifecycle manager.
    autostart: true
    # A fixed frame with z up to learn in, through tf2. Empty: the cloud's own frame, for a sensor
    # that does not move.
    target_frame: ''
    # How long to wait for the transform at a cloud's stamp. [s]
    transform_timeout: 0.2
    # Learn no points on the robot's own collision shapes, from robot_description and tf2.
    filter_body: true
    # Points this near to those shapes count as on them. It must cover the error of the sensor and
    # its calibration. [m]
    body_padding: 0.02
    # What robot_state_publisher puts before the links' names. Empty: it is found from tf, which
    # among several like robots takes a namespace or a sensor frame that starts with it.
    frame_prefix: ''
    # Draw the graph in the colours that the camera saw, and not by object and surface.
    true_colour: false
    # The file for ~/save and ~/load. Empty: ~/.ros/gng_perception/graphs/NODE.npz.
    graph_file: ''
    # Load graph_file at the start.
    load_on_start: false
    # The names of several sensors, each with NAME.topic and filters of its own. Empty: only points
    # and depth, where each frame_id counts as a sensor.
    sensors: ['']

/**/shape_recall:
  ros__parameters:
    # An object whose best template scores less is unknown.
    min_score: 0.5
    # How far an object may differ from its template, beyond the noise that is measured on its
    # support. Raise it for soft objects or rough templates. [m]
    tolerance: 0.001
    # Spreads the Boltzmann weights over templates and poses. Warmer has more of them fitted and
    # verified, which is slower and misses less.
    temperature: 0.05
    # The folder of templates. Empty means gng_perception/templates in ROS_HOME, or in ~/.ros.
    templates: ''
    # When to know the built-in box, can, cone and ball, which name only what no template of yours
    # fits. With auto, unless templates names a folder.
    builtin: auto
    # Configure and activate itself. If false, it waits for a lifecycle manager.
    autostart: true
    # The most frames a second to work on; it always takes the newest. [Hz]
    max_rate: 10.0
    # The fixed frame of ~/objects, through tf2: the same as gng's. Empty: the segments' own frame,
    # for a sensor that does not move.
    target_frame: ''
    # How long to wait for the transform at a cloud's stamp. [s]
    transform_timeout: 0.2
    # Publish a frame for each named object on /tf.
    publish_tf: false

/**/planning_scene:
  ros__parameters:
    # The folder of templates. Empty means gng_perception/templates in ROS_HOME, or in ~/.ros.
    templates: ''
    # When to know the built-in box, can, cone and ball, which name only what no template of yours
    # fits. With auto, unless templates names a folder.
    builtin: auto
    # Configure and activate itself. If false, it waits for a lifecycle manager.
    autostart: true
    # How far each object is grown to its sides. It grows twice as far up, and not down into what it
    # stands on. [m]
    padding: 0.0
    # How far from the robot's root link what is neither object nor support goes into the scene. 0:
    # as far as the links in robot_description get, and 0.5 m for the hand and its load. Without a
    # description there is no limit. [m]
    reach: 0.0
    # The start of the ids that it gives and owns. Two such nodes on one MoveIt need one each.
    id_prefix: gng_

/**/grasp:
  ros__parameters:
    # The widest gap between the fingers. [m]
    opening: 0.08
    # From the palm to the fingertips. [m]
    finger_length: 0.05
    # The width of a finger's pad. [m]
    finger_width: 0.02
    # Of a finger, along the way that it closes. [m]
    finger_thickness: 0.01
    # A box around the rest of the hand: across, along the closing, and along the approach. [m]
    palm: [0.06, 0.2, 0.07]
    # How far the open hand advances in a straight line. [m]
    approach: 0.1
    # A grasp that is less likely to hold is not offered.
    min_grasp_score: 0.75
    # The folder of templates. Empty means gng_perception/templates in ROS_HOME, or in ~/.ros.
    templates: ''
    # When to know the built-in box, can, cone and ball, which name only what no template of yours
    # fits. With auto, unless templates names a folder.
    builtin: auto
    # Configure and activate itself. If false, it waits for a lifecycle manager.
    autostart: true
    # The most frames a second to plan in. [Hz]
    max_rate: 2.0
    # For ~/plan: the point between the fingertips, in the end effector's parent link. [m]
    fingertips_xyz: [0.0, 0.0, 0.0]
    # And the roll, pitch and yaw there of a frame that advances along z and closes along y. [rad]
    fingertips_rpy: [0.0, 0.0, 0.0]
    # For ~/plan's postures: the sliding joints that each open a finger from 0.
    finger_joints: ['']

/**/grid_recall:
  ros__parameters:
    # How patterns are stored. Only dense keeps many similar ones apart.
    rule: dense
    # How a cue settles: all cells at once, one at a time, or one at a time with thermal noise.
    dynamics: asynchronous
    # Where the boltzmann dynamics start to cool from. Above about 1 the cue is forgotten.
    temperature: 0.3
    # Passes over the cells in which the boltzmann dynamics cool to zero.
    annealing_sweeps: 30
    # Seeds the order of updates and the thermal noise.
    seed: 0
    # Configure and activate itself. If false, it waits for a lifecycle manager.
    autostart: true
    # A text file of patterns, as for `gng hopfield`. Empty: the ten 5×7 digits.
    patterns: ''
    # A cell of this value or more is on, and one below it off. [%]
    occupied_threshold: 50

/**/route:
  ros__parameters:
    # The radius of a circle around the whole robot. [m]
    robot_radius: 0.3
    # The robot passes under nothing lower than this. [m]
    robot_height: 1.0
    # The steepest ground that it drives on. [rad]
    max_slope: 0.35
    # The highest step that it drives up or down. Under 0.02 counts as 0.02, for noise. [m]
    max_step: 0.05
    # The side of a cell of the grid. [m]
    resolution: 0.05
    # The side of the square around the robot that the grid covers. Routes may leave it. [m]
    map_size: 40.0
    # Configure and activate itself. If false, it waits for a lifecycle manager.
    autostart: true
    # The robot's frame, through tf2: where routes start, and whose level ~/map shows. Empty: only
    # ~/plan plans, and ~/map shows the level of its last start.
    robot_frame: base_link
    # The robot is stopped when any one sensor has been silent for this long. [s]
    sensor_timeout: 1.2

/**/path_follower:
  ros__parameters:
    # Configure and activate itself. If false, it waits for a lifecycle manager.
    autostart: true
    # The forward speed. [m/s]
    speed: 0.5
    # The fastest turn. [rad/s]
    turn_rate: 1.0

/**/cloud_player:
  ros__parameters:
    # Configure and activate itself. If false, it waits for a lifecycle manager.
    autostart: true
    # A cloud file, a folder of clouds or depth images, or a bag. Empty: the built-in scene.
    source: ''
    # The bag's cloud topic, if it has several.
    topic: ''
    # The frame of the clouds. A bag keeps its own.
    frame_id: camera
    # Also publish the sensor's pose in this frame on /tf: the built-in camera's, a bag's, or a TUM
    # folder's ground truth.
    target_frame: ''
    # Clouds a second, for a source with no times of its own. [Hz]
    rate: 10.0
    # Start again at the end.
    loop: true
