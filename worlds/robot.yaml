# The sensors of the worlds' robot, on top of the lidar preset.
/**/gng:
  ros__parameters:
    sensors: [lidar, camera]
    lidar.topic: points
    camera.topic: camera/points
