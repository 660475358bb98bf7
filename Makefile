# Every target sets up what it needs: on a sourced ROS 2 if there is one, else on the ROS wheels.
BIN := .venv/bin
DATA ?= ../shared/data
CORE := cli formats gas grasping io memory scene shapes world test_docs.py test_pipeline.py
LOCK := uv pip compile --quiet --python-version 3.11 --python-platform x86_64-manylinux_2_35 \
	--generate-hashes --no-header --no-annotate

# Shared by all clones, so that a kernel is translated and compiled once for each content.
export GNG_CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/gng_perception
export GNG_CYTHON_CACHE := $(GNG_CACHE)/cython
export PATH := /usr/lib/ccache:$(PATH)

.PHONY: setup demo test lint bench config lock weights
.PHONY: test-bounds test-gazebo test-nav2 test-moveit test-oldest test-kilted test-install

setup:
	@scripts/setup.sh

demo:
	@scripts/setup.sh demo
	@$(BIN)/gng demo

test: setup
	@scripts/test.sh

test-bounds: setup
	@GNG_BOUNDS_CHECKS=1 scripts/test.sh test/gas test/scene test/memory test/shapes

test-gazebo: setup
	@scripts/test_gazebo.sh

# One at a time, since the robot drives in real time.
test-nav2: setup
	@scripts/test.sh test/nav2 --numprocesses=0 --dist=no

test-moveit: setup
	@scripts/test.sh test/moveit --numprocesses=0 --dist=no

test-oldest:
	@scripts/test_elsewhere.sh oldest python3.10 $(addprefix test/,$(CORE))

test-kilted:
	@ROS_DISTRO=kilted scripts/test_elsewhere.sh kilted python3

test-install: setup
	@GNG_TEST_INSTALL=1 $(BIN)/pytest test/test_install.py

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: setup
	@$(BIN)/python -m benchmarks --data "$(DATA)" $(ONLY)

# Rewrites the default YAML and the parameter reference from the dataclasses.
config: setup
	$(BIN)/python -m gng_perception.ros.parameters.reference

lock:
	$(LOCK) requirements/dev.in --output-file requirements/dev.txt
	$(LOCK) requirements/demo.in --output-file requirements/demo.txt -c requirements/dev.txt

# Fits the scores of segmentation and of grasps anew, to ray-cast clutter.
weights: setup
	OMP_NUM_THREADS=1 $(BIN)/python -m training $(ONLY)
