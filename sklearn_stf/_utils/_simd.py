"""The choice, on import, between the two builds of a kernel.

On x86-64, ``setup.py`` compiles each vectorised kernel a second time, for AVX2. Both
builds give the same bits.
"""

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import spec_from_file_location
from typing import Any

import numpy as np


class _Avx2Finder:
    """Imports ``_name_avx2``, where there is one, under the name ``_name``."""

    @staticmethod
    def find_spec(name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        is_ours = name.startswith("sklearn_stf.")
        twin = PathFinder.find_spec(f"{name}_avx2", path) if is_ours else None
        return twin and spec_from_file_location(name, twin.origin)


def _has_avx2() -> bool:
    extensions = np.show_config("dicts").get("SIMD Extensions", {})
    found = extensions.get("baseline", []) + extensions.get("found", [])
    return "AVX2" in found or "X86_V3" in found


if os.environ.get("SKLEARN_STF_AVX2") != "0" and _has_avx2():
    sys.meta_path.insert(0, _Avx2Finder)
