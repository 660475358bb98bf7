# Nav2's two costmaps, on route_node's grid. Put these sections in place of those in your own
# nav2_params.yaml, and give your planner `allow_unknown: false`. See docs/navigation.md.
# global_frame is gng_node's target_frame, and robot_radius is route_node's.
global_costmap:
  global_costmap:
    ros__parameters:
      global_frame: odom
      robot_base_frame: base_link
      robot_radius: 0.3
      update_frequency: 2.0
      publish_frequency: 1.0
      # Without this, what was never seen would count as free.
      track_unknown_space: true
      plugins: [static_layer, inflation_layer]
      static_layer:
        plugin: nav2_costmap_2d::StaticLayer
        map_topic: /route/map
        map_subscribe_transient_local: true
        # The robot's sensors do not see the ground that it starts on.
        footprint_clearing_enabled: true
      inflation_layer:
        plugin: nav2_costmap_2d::InflationLayer
        inflation_radius: 0.6
        cost_scaling_factor: 4.0
        # Where the seen ground ends, it may drop.
        inflate_around_unknown: true

local_costmap:
  local_costmap:
    ros__parameters:
      global_frame: odom
      robot_base_frame: base_link
      robot_radius: 0.3
      update_frequency: 5.0
      publish_frequency: 2.0
      rolling_window: true
      width: 5
      height: 5
      resolution: 0.05
      track_unknown_space: true
      plugins: [static_layer, obstacle_layer, inflation_layer]
      static_layer:
        plugin: nav2_costmap_2d::StaticLayer
        map_topic: /route/map
        map_subscribe_transient_local: true
        footprint_clearing_enabled: true
      # Each cloud's obstacles, sooner than the grid has them. This layer's heights are in
      # global_frame, so it suits one level: remove it where there are ramps or storeys.
      obstacle_layer:
        plugin: nav2_costmap_2d::ObstacleLayer
        max_obstacle_height: 1.0
        observation_sources: obstacles ground
        obstacles:
          topic: /gng/obstacles
          data_type: PointCloud2
          marking: true
          clearing: true
          min_obstacle_height: 0.05
          max_obstacle_height: 1.0
          obstacle_max_range: 3.0
          raytrace_max_range: 4.0
        ground:
          topic: /gng/ground
          data_type: PointCloud2
          marking: false
          clearing: true
          min_obstacle_height: -1.0
          max_obstacle_height: 1.0
          raytrace_max_range: 4.0
      inflation_layer:
        plugin: nav2_costmap_2d::InflationLayer
        inflation_radius: 0.6
        cost_scaling_factor: 4.0
        inflate_around_unknown: true
