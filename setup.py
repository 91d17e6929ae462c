"""Build the Cython extensions. All other settings are in pyproject.toml."""

import os
import sys
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

BOUNDSCHECK = os.environ.get("SKLEARN_STF_BOUNDSCHECK") == "1"
IS_X86_64 = sysconfig.get_platform().endswith(("x86_64", "amd64"))

# Fused multiply-adds round differently, so results would depend on the processor.
# Without errno and traps, square roots and comparisons vectorise.
GCC_FLAGS = ["-O3", "-g0", "-ffp-contract=off", "-fno-math-errno", "-fno-trapping-math"]
FLAGS, AVX2 = (
    (["/O2"], "/arch:AVX2") if sys.platform == "win32" else (GCC_FLAGS, "-mavx2")
)

# The kernels that gain from wider vectors. _utils/_simd.py chooses between the builds.
VECTORISED = {"_blend", "_blur", "_box", "_correlate", "_cut", "_derivatives"}
VECTORISED |= {"_kernels", "_lanes", "_leaves", "_levels", "_pairs", "_probability_map"}
VECTORISED |= {"_products", "_quantize", "_rows", "_runs", "_splitter", "_stencils"}
VECTORISED |= {"_tally", "_traverse", "_verdicts"}


def avx2_twin(extension: Extension) -> Extension:
    source = Path(extension.sources[0])
    twin = source.with_stem(f"{source.stem}_avx2")  # for an object file of its own
    if not twin.exists() or twin.stat().st_mtime < source.stat().st_mtime:
        twin.write_bytes(source.read_bytes())
    name, flags = f"{extension.name}_avx2", [*FLAGS, AVX2]
    return Extension(name, [twin.as_posix()], extra_compile_args=flags)


class BuildTwins(build_ext):
    def get_export_symbols(self, extension: Extension) -> list[str]:
        return []  # a twin's entry point has the plain name, and exports itself


extensions = cythonize(
    [
        Extension(
            ".".join(path.with_suffix("").parts),
            [path.as_posix()],
            extra_compile_args=FLAGS,
        )
        for path in sorted(Path("sklearn_stf").rglob("*.pyx"))
    ],
    build_dir="build/checked" if BOUNDSCHECK else "build/unchecked",
    compiler_directives={
        "language_level": 3,
        "boundscheck": BOUNDSCHECK,
        "initializedcheck": BOUNDSCHECK,
        "wraparound": False,
        "cdivision": True,
    },
)
if IS_X86_64:
    vectorised = [e for e in extensions if e.name.rpartition(".")[2] in VECTORISED]
    extensions += map(avx2_twin, vectorised)

setup(
    ext_modules=extensions,
    cmdclass={"build_ext": BuildTwins},
    options={"build_ext": {"parallel": os.cpu_count()}},
)
