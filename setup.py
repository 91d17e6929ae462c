"""Build the Cython extensions. All other settings are in pyproject.toml."""

import os
import sys
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

BOUNDSCHECK = os.environ.get("SKLEARN_STF_BOUNDSCHECK") == "1"

# Fused multiply-adds round differently, so results would depend on the processor.
# Without errno and traps, square roots and comparisons vectorise.
GCC_FLAGS = ["-O3", "-g0", "-ffp-contract=off", "-fno-math-errno", "-fno-trapping-math"]
FLAGS = ["/O2"] if sys.platform == "win32" else GCC_FLAGS

extensions = [
    Extension(
        ".".join(path.with_suffix("").parts),
        [path.as_posix()],
        extra_compile_args=FLAGS,
    )
    for path in sorted(Path("sklearn_stf").rglob("*.pyx"))
]

setup(
    ext_modules=cythonize(
        extensions,
        build_dir="build/checked" if BOUNDSCHECK else "build/unchecked",
        compiler_directives={
            "language_level": 3,
            "boundscheck": BOUNDSCHECK,
            "initializedcheck": BOUNDSCHECK,
            "wraparound": False,
            "cdivision": True,
        },
    ),
    options={"build_ext": {"parallel": os.cpu_count()}},
)
