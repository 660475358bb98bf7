"""Using the shipped Fast DDS profile, unless the user has one."""

from __future__ import annotations

import os
import shutil
from pathlib import Path

from gng_perception.io.share import share_directory

# Fast DDS 2 reads the first. Fast DDS 3, from Kilted on, reads the second and warns of the first.
PROFILE_VARIABLES = 'FASTRTPS_DEFAULT_PROFILES_FILE', 'FASTDDS_DEFAULT_PROFILES_FILE'
_FAST_DDS_2_DISTROS = 'humble', 'iron', 'jazzy'
_FILES = 'DEFAULT_FASTRTPS_PROFILES.xml', 'DEFAULT_FASTDDS_PROFILES.xml'

# Bytes of /dev/shm that a process takes with the profile, with a margin for its ports.
_SEGMENT = 44 * 2**20
# The most processes that a launch file starts.
_PROCESSES = 8


def large_cloud_environment(publishes_clouds: bool = False) -> dict[str, str]:
    """The variables to add to a process's environment.

    Where shared memory is short, as in a container, only the clouds' publisher gets the profile.
    """
    own_profile = any(map(os.environ.get, [*PROFILE_VARIABLES, 'FASTDDS_BUILTIN_TRANSPORTS']))
    if own_profile or any(Path(name).exists() for name in _FILES):
        return {}
    needed = _SEGMENT * (1 if publishes_clouds else _PROCESSES)
    if os.path.isdir('/dev/shm') and shutil.disk_usage('/dev/shm').free < needed:
        return {}
    old, new = PROFILE_VARIABLES
    distro = os.environ.get('ROS_DISTRO')
    names = [old if distro in _FAST_DDS_2_DISTROS else new] if distro else [old, new]
    return dict.fromkeys(names, str(share_directory() / 'config' / 'fastdds.xml'))
