"""ROS messages as bytes, written and read without ROS."""
