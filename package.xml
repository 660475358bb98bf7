<?xml version="1.0"?>
<?xml-model href="http://download.ros.org/schema/package_format3.xsd" schematypens="http://www.w3.org/2001/XMLSchema"?>
<package format="3">
  <name>gng_perception</name>
  <version>0.3.0</version>
  <description>Point clouds as a live Growing Neural Gas graph, with objects and shape recall</description>
  <maintainer email="maintainers@gng-perception.example">gng_perception maintainers</maintainer>
  <license>Apache-2.0</license>

  <!-- Ubuntu 22.04's own Cython is too old. -->
  <build_depend condition="$ROS_DISTRO != humble">cython3</build_depend>
  <build_depend condition="$ROS_DISTRO == humble">python-cython-pip</build_depend>
  <build_depend>python3-dev</build_depend>
  <build_depend>python3-setuptools</build_depend>

  <exec_depend>ament_index_python</exec_depend>
  <exec_depend>builtin_interfaces</exec_depend>
  <exec_depend>diagnostic_msgs</exec_depend>
  <exec_depend>geometry_msgs</exec_depend>
  <exec_depend>launch</exec_depend>
  <exec_depend>launch_ros</exec_depend>
  <exec_depend>lifecycle_msgs</exec_depend>
  <exec_depend>mcap-ros2-support</exec_depend>
  <exec_depend>nav_msgs</exec_depend>
  <exec_depend>python-lzf-pip</exec_depend>
  <exec_depend>python3-click</exec_depend>
  <exec_depend>python3-collada</exec_depend>
  <exec_depend>python3-matplotlib</exec_depend>
  <exec_depend>python3-numpy</exec_depend>
  <exec_depend>python3-pil</exec_depend>
  <exec_depend>python3-rosbags-pip</exec_depend>
  <exec_depend>python3-scipy</exec_depend>
  <exec_depend>python3-tqdm</exec_depend>
  <exec_depend>python3-trimesh-pip</exec_depend>
  <exec_depend>python3-yaml</exec_depend>
  <exec_depend>rcl_interfaces</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>ros2launch</exec_depend>
  <exec_depend>sensor_msgs</exec_depend>
  <exec_depend>sensor_msgs_py</exec_depend>
  <exec_depend>shape_msgs</exec_depend>
  <exec_depend>std_msgs</exec_depend>
  <exec_depend>std_srvs</exec_depend>
  <exec_depend>tf2_msgs</exec_depend>
  <exec_depend>tf2_ros</exec_depend>
  <exec_depend>tf2_ros_py</exec_depend>
  <exec_depend>urdfdom_py</exec_depend>
  <exec_depend>vision_msgs</exec_depend>
  <exec_depend>visualization_msgs</exec_depend>

  <!-- A robot needs none of these. Set GNG_DESKTOP=1 for rosdep to install them. -->
  <exec_depend condition="$GNG_DESKTOP == 1">moveit_msgs</exec_depend>
  <exec_depend condition="$GNG_DESKTOP == 1">robot_state_publisher</exec_depend>
  <exec_depend condition="$GNG_DESKTOP == 1">ros_gz_bridge</exec_depend>
  <exec_depend condition="$GNG_DESKTOP == 1">ros_gz_sim</exec_depend>
  <exec_depend condition="$GNG_DESKTOP == 1">rviz2</exec_depend>
  <exec_depend condition="$GNG_DESKTOP == 1">trajectory_msgs</exec_depend>

  <!-- navigation.launch.py needs these. Set GNG_NAV2=1 for rosdep to install them. -->
  <exec_depend condition="$GNG_NAV2 == 1">bond</exec_depend>
  <exec_depend condition="$GNG_NAV2 == 1">nav2_msgs</exec_depend>
  <exec_depend condition="$GNG_NAV2 == 1">navigation2</exec_depend>

  <test_depend>launch_testing</test_depend>
  <test_depend>launch_testing_ros</test_depend>
  <test_depend>python3-catkin-pkg-modules</test_depend>
  <test_depend>python3-hypothesis</test_depend>
  <test_depend>python3-pytest</test_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
