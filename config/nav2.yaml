# All of Nav2's parameters for a round, differential robot on route_node's grid. See
# docs/navigation.md. navigation.launch.py sets the frames, the radius and the namespace by itself.
# With nav2_bringup instead, change the three lines marked "map" if gng_node's target_frame is map,
# and keep each radius equal to route_node's robot_radius.
# A plugin that is Nav2's default is left unnamed, since Humble spells its name otherwise.
bt_navigator:
  ros__parameters:
    global_frame: odom  # map
    robot_base_frame: base_link
    odom_topic: odom
    navigators: [navigate_to_pose]
    navigate_to_pose:
      plugin: nav2_bt_navigator::NavigateToPoseNavigator
    default_nav_to_pose_bt_xml: $(find-pkg-share gng_perception)/config/navigate_to_pose.xml
    # A route may end 0.25 m short of a goal where the robot does not fit.
    goal_reached_tol: 0.5
    bt_loop_duration: 20
    # Milliseconds. A planner that has not taken a request by then is dead, and the robot stops.
    default_server_timeout: 800
    wait_for_service_timeout: 20000

controller_server:
  ros__parameters:
    controller_frequency: 20.0
    failure_tolerance: 0.5
    controller_plugins: [FollowPath]
    progress_checker:
      required_movement_radius: 0.2
      movement_time_allowance: 8.0
    goal_checker:
      xy_goal_tolerance: 0.2
      yaw_goal_tolerance: 0.25
    FollowPath:
      plugin: nav2_regulated_pure_pursuit_controller::RegulatedPurePursuitController
      # A longer one cuts corners, and a door leaves no room for that.
      lookahead_dist: 0.4
      rotate_to_heading_min_angle: 0.5
      rotate_to_heading_angular_vel: 1.0
      regulated_linear_scaling_min_radius: 0.6
      max_allowed_time_to_collision_up_to_carrot: 0.5
      min_approach_linear_velocity: 0.1
      cost_scaling_dist: 0.45
      inflation_cost_scaling_factor: 4.0
      transform_tolerance: 0.3

local_costmap:
  local_costmap:
    ros__parameters:
      global_frame: odom
      robot_base_frame: base_link
      robot_radius: 0.3
      # The grid's obstacles are a cell thicker than they were seen.
      footprint_padding: -0.06
      update_frequency: 10.0
      publish_frequency: 2.0
      rolling_window: true
      width: 4
      height: 4
      resolution: 0.05
      track_unknown_space: true
      plugins: [static_layer, watchdog_layer, inflation_layer]
      static_layer:
        plugin: nav2_costmap_2d::StaticLayer
        map_topic: /route/map
        map_subscribe_transient_local: true
      # It halts the controller when the hazards stop coming, which Humble's collision monitor does
      # not. It marks nothing, and it must clear nothing: its rays would pass over a pit.
      watchdog_layer:
        plugin: nav2_costmap_2d::ObstacleLayer
        footprint_clearing_enabled: false
        observation_sources: hazards
        hazards:
          topic: /route/hazards
          data_type: PointCloud2
          expected_update_rate: 0.7
          marking: true
          clearing: false
          obstacle_max_range: 0.0
      inflation_layer:
        plugin: nav2_costmap_2d::InflationLayer
        inflation_radius: 0.6
        cost_scaling_factor: 4.0

# For Nav2's own planner, which the shipped behaviour tree does not call.
global_costmap:
  global_costmap:
    ros__parameters:
      global_frame: odom  # map
      robot_base_frame: base_link
      robot_radius: 0.3
      footprint_padding: 0.0
      update_frequency: 10.0
      publish_frequency: 2.0
      # Without this, what was never seen would count as free.
      track_unknown_space: true
      plugins: [static_layer, inflation_layer]
      static_layer:
        plugin: nav2_costmap_2d::StaticLayer
        map_topic: /route/map
        map_subscribe_transient_local: true
      inflation_layer:
        plugin: nav2_costmap_2d::InflationLayer
        inflation_radius: 0.6
        cost_scaling_factor: 4.0
        # Where the seen ground ends, it may drop.
        inflate_around_unknown: true

planner_server:
  ros__parameters:
    planner_plugins: [GridBased]
    GridBased:
      tolerance: 0.25
      allow_unknown: false

behavior_server:
  ros__parameters:
    global_frame: odom  # map
    local_frame: odom
    robot_base_frame: base_link
    transform_tolerance: 0.3

velocity_smoother:
  ros__parameters:
    max_velocity: [0.5, 0.0, 1.5]
    min_velocity: [-0.2, 0.0, -1.5]
    max_accel: [1.5, 0.0, 3.2]
    max_decel: [-2.5, 0.0, -3.2]
    velocity_timeout: 0.3

# The last word on cmd_vel, for any planner and any behaviour. The hazards include drops and unseen
# ground. They lie at the robot's own height, and bear the time of the longest silent sensor.
collision_monitor:
  ros__parameters:
    base_frame_id: base_link
    odom_frame_id: odom
    cmd_vel_in_topic: cmd_vel_smoothed
    cmd_vel_out_topic: cmd_vel
    state_topic: collision_monitor_state
    transform_tolerance: 0.3
    source_timeout: 1.2
    polygons: [footprint]
    footprint:
      type: circle
      radius: 0.3
      action_type: approach
      time_before_collision: 0.6
      simulation_time_step: 0.05
      min_points: 1
    observation_sources: [hazards]
    hazards:
      type: pointcloud
      topic: /route/hazards
      min_height: -10.0
      max_height: 10.0

# nav2_bringup also starts a docking server, which does not come up without a plugin.
docking_server:
  ros__parameters:
    base_frame: base_link
    fixed_frame: odom
    dock_plugins: [simple_charging_dock]
    simple_charging_dock:
      plugin: opennav_docking::SimpleChargingDock
