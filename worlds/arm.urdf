<?xml version="1.0"?>
<!--
  A SCARA arm with an open gripper and a wrist camera, for Gazebo and robot_state_publisher alike.
  Its two joints turn at steady speeds, which takes the hand round an ellipse in 12.6 s.
-->
<robot name="arm">
  <material name="orange"><color rgba="0.95 0.45 0.1 1"/></material>
  <material name="grey"><color rgba="0.55 0.57 0.62 1"/></material>

  <link name="world"/>
  <joint name="mount" type="fixed">
    <parent link="world"/><child link="column"/><origin xyz="0 0 0.72"/>
  </joint>
  <link name="column">
    <inertial>
      <mass value="1"/><inertia ixx="0.01" iyy="0.01" izz="0.01" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0.06"/><geometry><cylinder radius="0.07" length="0.12"/></geometry><material name="grey"/>
    </visual>
    <collision>
      <origin xyz="0 0 0.06"/><geometry><cylinder radius="0.07" length="0.12"/></geometry>
    </collision>
    <visual>
      <origin xyz="0 0 0.33"/><geometry><cylinder radius="0.04" length="0.42"/></geometry><material name="orange"/>
    </visual>
    <collision>
      <origin xyz="0 0 0.33"/><geometry><cylinder radius="0.04" length="0.42"/></geometry>
    </collision>
  </link>

  <joint name="shoulder" type="continuous">
    <parent link="column"/><child link="upper_arm"/><origin xyz="0 0 0.57"/><axis xyz="0 0 1"/>
  </joint>
  <link name="upper_arm">
    <inertial>
      <mass value="1"/><inertia ixx="0.01" iyy="0.01" izz="0.01" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0.175 0 0"/><geometry><box size="0.45 0.08 0.06"/></geometry><material name="orange"/>
    </visual>
    <collision>
      <origin xyz="0.175 0 0"/><geometry><box size="0.45 0.08 0.06"/></geometry>
    </collision>
  </link>

  <joint name="elbow" type="continuous">
    <parent link="upper_arm"/><child link="forearm"/><origin xyz="0.35 0 -0.055"/><axis xyz="0 0 1"/>
  </joint>
  <link name="forearm">
    <inertial>
      <mass value="1"/><inertia ixx="0.01" iyy="0.01" izz="0.01" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0.07 0 0"/><geometry><box size="0.22 0.07 0.05"/></geometry><material name="orange"/>
    </visual>
    <collision>
      <origin xyz="0.07 0 0"/><geometry><box size="0.22 0.07 0.05"/></geometry>
    </collision>
  </link>

  <!-- The wrist has the size of the built-in can. -->
  <joint name="wrist" type="fixed">
    <parent link="forearm"/><child link="hand"/><origin xyz="0.15 0 -0.025"/>
  </joint>
  <link name="hand">
    <inertial>
      <mass value="1"/><inertia ixx="0.01" iyy="0.01" izz="0.01" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0 0 -0.06"/><geometry><cylinder radius="0.035" length="0.12"/></geometry><material name="grey"/>
    </visual>
    <collision>
      <origin xyz="0 0 -0.06"/><geometry><cylinder radius="0.035" length="0.12"/></geometry>
    </collision>
    <visual>
      <origin xyz="0 0 -0.135"/><geometry><box size="0.05 0.14 0.03"/></geometry><material name="orange"/>
    </visual>
    <collision>
      <origin xyz="0 0 -0.135"/><geometry><box size="0.05 0.14 0.03"/></geometry>
    </collision>
    <visual>
      <origin xyz="0 0.0625 -0.195"/><geometry><box size="0.025 0.015 0.09"/></geometry><material name="grey"/>
    </visual>
    <collision>
      <origin xyz="0 0.0625 -0.195"/><geometry><box size="0.025 0.015 0.09"/></geometry>
    </collision>
    <visual>
      <origin xyz="0 -0.0625 -0.195"/><geometry><box size="0.025 0.015 0.09"/></geometry><material name="grey"/>
    </visual>
    <collision>
      <origin xyz="0 -0.0625 -0.195"/><geometry><box size="0.025 0.015 0.09"/></geometry>
    </collision>
  </link>

  <!-- As Gazebo has it, the camera looks along x. The fingers are in the bottom of its view. -->
  <joint name="camera_mount" type="fixed">
    <parent link="hand"/><child link="camera"/><origin xyz="0.06 0 -0.01" rpy="0 1.45 0"/>
  </joint>
  <link name="camera">
    <inertial>
      <mass value="1"/><inertia ixx="0.01" iyy="0.01" izz="0.01" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="-0.015 0 0"/><geometry><box size="0.03 0.09 0.04"/></geometry><material name="grey"/>
    </visual>
    <collision>
      <origin xyz="-0.015 0 0"/><geometry><box size="0.03 0.09 0.04"/></geometry>
    </collision>
  </link>

  <gazebo reference="wrist"><preserveFixedJoint>true</preserveFixedJoint></gazebo>
  <gazebo reference="camera_mount"><preserveFixedJoint>true</preserveFixedJoint></gazebo>
  <gazebo reference="camera">
    <sensor name="depth" type="depth_camera">
      <topic>sensor</topic>
      <gz_frame_id>camera</gz_frame_id>
      <update_rate>10</update_rate>
      <camera>
        <horizontal_fov>1.4</horizontal_fov>
        <image><width>320</width><height>240</height></image>
        <clip><near>0.05</near><far>3</far></clip>
        <noise><type>gaussian</type><mean>0</mean><stddev>0.001</stddev></noise>
      </camera>
    </sensor>
  </gazebo>
  <gazebo>
    <plugin filename="gz-sim-joint-controller-system" name="gz::sim::systems::JointController">
      <joint_name>shoulder</joint_name>
      <topic>shoulder/speed</topic>
      <initial_velocity>0.5</initial_velocity>
    </plugin>
    <plugin filename="gz-sim-joint-controller-system" name="gz::sim::systems::JointController">
      <joint_name>elbow</joint_name>
      <topic>elbow/speed</topic>
      <initial_velocity>-1</initial_velocity>
    </plugin>
    <plugin filename="gz-sim-joint-state-publisher-system" name="gz::sim::systems::JointStatePublisher">
      <topic>joint_states</topic>
      <joint_name>shoulder</joint_name>
      <joint_name>elbow</joint_name>
    </plugin>
  </gazebo>
</robot>
