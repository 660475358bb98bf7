"""Importing a library that only some files or options need."""

from __future__ import annotations

import importlib
import shlex
import sys
from typing import Any

import numpy as np

# Advice for a library that is installed but does not load.
_REMEDIES = {
    'open3d': '; run sudo apt install libegl1 libgl1 libgomp1 libusb-1.0-0',
    'trimesh': "; with numpy 1.21, run pip install 'trimesh<5'",
}


def require(module: str, purpose: str, package: str = '') -> Any:
    """Import `module`, or raise an ImportError of one line that says how to get it."""
    library = package or module.partition('.')[0]
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError:
        # Left to itself pip may upgrade numpy, which breaks a ROS install's scipy and cv_bridge.
        command = [sys.executable, '-m', 'pip', 'install', library, f'numpy=={np.__version__}']
        raise ImportError(f'{purpose} needs {library}: run {shlex.join(command)}') from None
    except (ImportError, OSError, TypeError) as error:
        raise ImportError(f'{library} does not load: {error}{_REMEDIES.get(library, "")}') from None
