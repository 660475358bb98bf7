#!/usr/bin/env bash
# Makes .venv and compiles the package into it. Does only what is out of date.
# With the argument `demo`, it leaves out what only the tests and the benchmarks need.
set -euo pipefail
cd "$(dirname "$0")/.."
unset _ROS_WHEELS_BOOTSTRAP_COMPLETE
purpose=${1:-dev}

fail() {
    printf '%s\n' "$@" >&2
    exit 1
}

apt_install() {
    command -v apt-get >/dev/null || fail "Install your system's equivalent of: $*"
    local as_root=()
    [ "$(id -u)" = 0 ] || as_root=(sudo)
    echo "Installing system packages: $*"
    "${as_root[@]}" apt-get -qq -o DPkg::Lock::Timeout=300 update || true
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get -qq -o DPkg::Lock::Timeout=300 install --no-install-recommends "$@" >/dev/null ||
        fail "Could not install them. Run: sudo apt-get install $*"
}

python_for_wheels() {
    [ "$(uname -sm)" = 'Linux x86_64' ] || return 1
    local candidate
    for candidate in python3 python3.12 python3.11 /usr/bin/python3.1[12] \
        "${PYENV_ROOT:-$HOME/.pyenv}"/versions/3.1[12]*/bin/python3 \
        "$HOME"/.local/share/uv/python/cpython-3.1[12]*/bin/python3; do
        "$candidate" -c '
import os, sys
assert sys.version_info[:2] in ((3, 11), (3, 12))
print(os.path.realpath(sys.executable))' 2>/dev/null && return
    done
    return 1
}

install_system_packages() {
    local missing=() pair libraries
    libraries=$(PATH=$PATH:/sbin:/usr/sbin ldconfig -p)
    # Open3D loads these as it is imported.
    for pair in libusb-1.0.so.0:libusb-1.0-0 libGL.so.1:libgl1 libEGL.so.1:libegl1 \
        libgomp.so.1:libgomp1 libidn2.so.0:libidn2-0 libudev.so.1:libudev1; do
        [[ $purpose == demo || $libraries == *"${pair%:*}"* ]] || missing+=("${pair#*:}")
    done
    command -v g++ >/dev/null || missing+=(g++)
    [ "$purpose" = demo ] || command -v ccache >/dev/null || missing+=(ccache)
    missing+=($("$python" -c '
import importlib.util, os, sys, sysconfig
name = "python3.%d" % sys.version_info.minor
if not importlib.util.find_spec("ensurepip"):
    print(name + "-venv")
if not os.path.exists(os.path.join(sysconfig.get_path("include"), "Python.h")):
    print(name + "-dev")'))
    [ ${#missing[@]} = 0 ] || apt_install "${missing[@]}"
}

venv_on_ros() {
    "$python" -m venv --clear --system-site-packages .venv
    # A ROS 2 that itself lives in a virtual environment is not among the system's packages.
    "$python" -c 'import site; print(f"import site; site.addsitedir({site.getsitepackages()[0]!r})")' \
        >"$(.venv/bin/python -c 'import site; print(site.getsitepackages()[0])')/ros.pth"
    # ROS's own scipy and cv_bridge were built against its numpy, so that must not be upgraded.
    "$python" -c 'import numpy; print("numpy==" + numpy.__version__)' >.venv/keep.txt
}

install_on_ros() {
    local list=tools
    [ "$purpose" != demo ] || list=nodes
    .venv/bin/python -m pip install --quiet -r "requirements/$list.in" -c .venv/keep.txt
}

venv_on_wheels() {
    "$python" -m venv --clear .venv
}

install_on_wheels() {
    .venv/bin/python -m pip install --quiet --no-compile --require-hashes --no-deps \
        -r "requirements/$purpose.txt"
}

if [ -n "${ROS_DISTRO:-}" ] && python3 -c 'import rclpy' 2>/dev/null; then
    kind=ros python=python3
elif python=$(python_for_wheels); then
    kind=wheels
else
    fail 'No ROS 2 is sourced, and the ROS wheels need Linux x86-64 with Python 3.11 or 3.12.' \
        'Either install ROS 2 Jazzy and run `source /opt/ros/jazzy/setup.bash`,' \
        'or, on Linux x86-64, install such a Python, for example with `uv python install 3.12`.'
fi

install_system_packages

environment="$kind ${ROS_DISTRO:-} $PWD $(cat requirements/* | cksum)"
if [ "$(cat .venv/environment 2>/dev/null)" != "$environment" ]; then
    "venv_on_$kind"
    echo "$environment" >.venv/environment
fi
if [ ! -f .venv/has-dev ] && [ ! -f ".venv/has-$purpose" ]; then
    echo "Installing Python packages into .venv, on $kind."
    "install_on_$kind"
    touch ".venv/has-$purpose"
fi

shopt -s globstar
sources=$(cksum setup.py gng_perception/**/*.{pyx,pxd,h} | cksum)
if [ "$(cat .venv/compiled 2>/dev/null)" != "$sources" ] ||
    ! compgen -G 'gng_perception/gas/*.so' >/dev/null; then
    echo 'Compiling gng_perception.'
    .venv/bin/python -m pip install --quiet --no-build-isolation --no-deps --editable .
    echo "$sources" >.venv/compiled
fi
