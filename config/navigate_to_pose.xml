<!--
  Nav2 drives route_node's routes, over ramps and storeys.

  The planner "Explore" gives the next leg: the route, cut where it would pass under its own end, or
  else the way to a view of the unseen ground that may lead to the goal. So a leg's end is the goal
  only if the robot is there, and a whole route says that it is on the goal's level.

  The only recovery is to wait: the robot must not back or spin while a sensor is silent.
-->
<root BTCPP_format="4" main_tree_to_execute="MainTree">
  <BehaviorTree ID="MainTree">
    <RecoveryNode number_of_retries="20" name="Legs">
      <Sequence>
        <PipelineSequence name="Leg">
          <RateController hz="3.0">
            <ComputePathToPose server_name="route/compute_path_to_pose" planner_id="Explore"
              goal="{goal}" path="{path}" error_code_id="{compute_path_error_code}"/>
          </RateController>
          <FollowPath path="{path}" controller_id="FollowPath"
            error_code_id="{follow_path_error_code}"/>
        </PipelineSequence>
        <GoalReached goal="{goal}"/>
        <ComputePathToPose server_name="route/compute_path_to_pose"
          goal="{goal}" path="{rest}" error_code_id="{compute_path_error_code}"/>
      </Sequence>
      <Wait wait_duration="1"/>
    </RecoveryNode>
  </BehaviorTree>
</root>
