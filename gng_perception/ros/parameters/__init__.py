"""The nodes' parameters. These modules import no ROS, so `gng` reads them too."""
