#!/usr/bin/env bash
# Builds and tests the package with colcon. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."
# Each node that a test starts would otherwise compile numpy and scipy again.
unset PYTHONDONTWRITEBYTECODE
# The tests run on every core already, where idle threads would only spin.
export OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1

out=$PWD/.build/colcon${GNG_BOUNDS_CHECKS:+-bounds}
bases=(--base-paths . --build-base "$out/build" --install-base "$out/install")
results=$out/build/gng_perception/pytest.xml
colcon() {
    .venv/bin/python -m colcon --log-base "$out/log" "$@"
}

rm -rf "$out/install" "$out/build/gng_perception/build/"lib* "$results"
colcon build "${bases[@]}"
colcon test "${bases[@]}" --event-handlers console_direct+ --pytest-args \
    --numprocesses=logical --maxprocesses=8 --dist=worksteal --durations=15 "$@"

# `colcon test` exits with 0 whatever happened, and `test-result` does when nothing ran.
colcon test-result --test-result-base "$out/build" --verbose
.venv/bin/python - "$results" <<'END'
import sys
from xml.etree import ElementTree

cases = ElementTree.parse(sys.argv[1]).iter('testcase')
if all(case.find('skipped') is not None for case in cases):
    sys.exit('No test ran.')
END
