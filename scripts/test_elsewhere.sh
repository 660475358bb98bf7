#!/usr/bin/env bash
# Installs the package beside requirements/NAME.in, and runs pytest there.
# Usage: test_elsewhere.sh NAME PYTHON [PYTEST ARGUMENTS]
set -euo pipefail
cd "$(dirname "$0")/.."
unset _ROS_WHEELS_BOOTSTRAP_COMPLETE PYTHONDONTWRITEBYTECODE
export OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1

environment=.build/$1
"$2" -m venv "$environment"
"$environment/bin/python" -m pip install --quiet -r "requirements/$1.in" .
"$environment/bin/pytest" --numprocesses=logical --maxprocesses=8 --dist=worksteal "${@:3}"
