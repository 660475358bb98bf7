#!/usr/bin/env bash
# Runs the Gazebo worlds headless into the nodes. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."
# Each node that a test starts would otherwise compile numpy and scipy again.
unset PYTHONDONTWRITEBYTECODE

python=$PWD/.venv/bin/python
gazebo=${GNG_GAZEBO_PREFIX:-${GNG_CACHE:-$PWD/.build}/gazebo}

has_ros_gz() {
    "$python" - 2>/dev/null <<'END'
from ament_index_python import get_package_prefix

for package in 'ros2launch', 'ros_gz_bridge', 'ros_gz_sim', 'tf2_ros':
    get_package_prefix(package)
END
}

source_quietly() {
    set +u
    # shellcheck disable=SC1090
    source "$1"
    set -u
}

use_launch_file() {
    local out=$PWD/.build/colcon
    "$python" -m colcon --log-base "$out/log" build \
        --base-paths . --build-base "$out/build" --install-base "$out/install"
    source_quietly "$out/install/local_setup.bash"
    export GNG_TEST_GAZEBO_LAUNCH=1
}

use_gazebo_from_conda_forge() {
    if [ ! -f "$gazebo/installed" ]; then
        local installer
        if ! installer=$(command -v micromamba || command -v mamba || command -v conda); then
            echo 'Gazebo is not installed. Either source ROS 2 Jazzy after' >&2
            echo '`sudo apt-get install ros-jazzy-ros-gz`, or install micromamba, with which' >&2
            echo 'this script fetches Gazebo Harmonic itself.' >&2
            exit 1
        fi
        echo "Installing Gazebo Harmonic (3 GB) into $gazebo."
        "$installer" create --yes --quiet --prefix "$gazebo" --override-channels \
            --channel conda-forge gz-sim8 'sqlite>=3.50'
        touch "$gazebo/installed"
    fi
    export CONDA_PREFIX=$gazebo PATH=$gazebo/bin:$PATH
    for script in "$gazebo"/etc/conda/activate.d/*.sh; do
        source_quietly "$script"
    done
}

if has_ros_gz; then
    use_launch_file
elif ! gz sim --versions >/dev/null 2>&1; then
    use_gazebo_from_conda_forge
fi

# Gazebo announces itself by multicast, so it gets a network of its own where that is permitted.
raise_loopback='import fcntl, socket, struct
SIOCSIFFLAGS, IFF_UP = 0x8914, 1
fcntl.ioctl(socket.socket(), SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))'
# shellcheck disable=SC2016
isolated=(unshare --net --map-root-user sh -c '"$0" -c "$1" && shift && exec "$@"' "$python" "$raise_loopback")
"${isolated[@]}" true 2>/dev/null || isolated=()

GNG_TEST_GAZEBO=1 GNG_REQUIRE_ROS=1 exec "${isolated[@]}" "$python" -m pytest test/gazebo \
    --numprocesses=logical --maxprocesses=4 --dist=loadfile \
    --verbose -raP -o pythonpath='test/support test/gazebo' "$@"
