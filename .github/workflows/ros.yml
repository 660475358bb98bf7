name: ROS 2

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

defaults:
  run:
    shell: bash

jobs:
  lint:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v4
      - run: make lint

  elsewhere:
    name: ${{ matrix.target }}
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        include:
          - {target: test-oldest, python: '3.10'}
          - {target: test-kilted, python: '3.11'}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - name: Install what Open3D loads
        run: sudo apt-get update && sudo apt-get install --yes libegl1 libgl1 libusb-1.0-0
      - run: make ${{ matrix.target }}

  # What a user does on a robot: rosdep, then the tests, none of which may skip for want of ROS.
  ros:
    name: ${{ matrix.distro }}
    runs-on: ubuntu-24.04
    timeout-minutes: 80
    strategy:
      fail-fast: false
      matrix:
        distro: [jazzy, kilted]
    container:
      image: ros:${{ matrix.distro }}-ros-base
      # Docker's 64 MB would hold only one of config/fastdds.xml's segments.
      options: --shm-size=2g
    env:
      DEBIAN_FRONTEND: noninteractive
      GNG_DESKTOP: '1'
      GNG_NAV2: '1'
      GNG_REQUIRE_ROS: '1'
    steps:
      - uses: actions/checkout@v4
      - name: Install the dependencies
        run: |
          apt-get update
          apt-get install --yes python3-pip
          rosdep update --rosdistro "$ROS_DISTRO"
          PIP_BREAK_SYSTEM_PACKAGES=1 rosdep install --from-paths . --ignore-src --default-yes
      - name: Build and test with colcon
        run: |
          # shellcheck disable=SC1090
          source "/opt/ros/$ROS_DISTRO/setup.bash"
          make test
      - name: Drive with Nav2
        run: |
          # shellcheck disable=SC1090
          source "/opt/ros/$ROS_DISTRO/setup.bash"
          make test-nav2
      - name: Run the Gazebo worlds
        run: |
          # shellcheck disable=SC1090
          source "/opt/ros/$ROS_DISTRO/setup.bash"
          make test-gazebo
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: pictures-${{ matrix.distro }}
          path: .build/pictures
          include-hidden-files: true
          if-no-files-found: ignore
