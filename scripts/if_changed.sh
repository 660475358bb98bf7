#!/usr/bin/env bash
# Usage: if_changed.sh TARGET PATHSPEC...
# Runs `make TARGET`, unless it has passed on this machine with the same content in those files.
set -euo pipefail
cd "$(dirname "$0")/.."
target=$1
shift
stamps=${GNG_CACHE:?}/passed

digest() {
    {
        git ls-files -z --cached --others --exclude-standard -- "$@" | sort -z |
            xargs -0 sha256sum || exit
        .venv/bin/python -VV
        g++ --version
        echo "${ROS_DISTRO:-} ${PYTEST_ADDOPTS:-}"
        # Tests skip for want of recordings.
        ls "${GNG_DATA:-../shared/data}" 2>/dev/null || true
    } | sha256sum | cut -c 1-32
}

# Where the files cannot be read, the target runs and leaves no stamp.
before=$(digest "$@") || exec make "$target"
stamp=$stamps/$target-$before
if [ -f "$stamp" ]; then
    echo "Skipping $target: nothing that it covers has changed since it passed ($stamp)."
    exit
fi
echo "Running $target: it has not passed here with these files."
make "$target"
if [ "$(digest "$@")" = "$before" ]; then
    mkdir -p "$stamps"
    touch "$stamp"
fi
