"""The package is built as doc/architecture.rst says."""

import ast
import os
import re
import subprocess
import sys
import textwrap
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import numpy as np
import pytest
from models import X, Y, assert_same, forest
from sklearn import config_context

import sklearn_stf
from sklearn_stf._features import CUES, pool
from sklearn_stf._features._group import Cue
from sklearn_stf._utils import RECORDS
from sklearn_stf.io import load_model, save_model

ROOT = Path(__file__).parents[1]
PAGE = (ROOT / "doc/architecture.rst").read_text()
# The diagram is the rule: each layer may import those to its left.
DIAGRAM = re.search(r"^   (_utils +->.*)$", PAGE, re.MULTILINE)[1]
LAYERS = [layer.replace(",", " ").split() for layer in DIAGRAM.split("->")]
RANKS = {room: rank for rank, rooms in enumerate(LAYERS) for room in rooms}
FILES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(
        ".__init__"
    ): path
    for suffix in ("pxd", "pyx", "py")
    for path in (ROOT / "sklearn_stf").rglob(f"*.{suffix}")
}


def imports_of(module):
    """Return the package's modules that one imports, in Python or Cython, anywhere."""
    path, found = FILES[module], set()
    package = module if path.stem == "__init__" else module.rpartition(".")[0]
    statement = r"^ *(?:from (\S+) )?c?import (\([^)]*\)|.*)"
    for origin, names in re.findall(statement, path.read_text(), re.MULTILINE):
        for name in re.findall(r"[\w.]+", names):
            base = resolve_name(origin, package) if origin else name
            found.add(f"{base}.{name}" if f"{base}.{name}" in FILES else base)
    return found & FILES.keys() - {module}


def room(module):
    return module.partition(".")[2].partition(".")[0]


def test_imports_point_one_way():
    graph = {module: imports_of(module) for module in FILES}
    TopologicalSorter(graph).prepare()  # raises on a cycle
    edges = {(room(a), room(b)) for a in graph if room(a) for b in graph[a]}
    assert {room(module) for module in FILES} == {"", *RANKS}
    assert ("_estimators", "_trees") in edges
    assert [(a, b) for a, b in edges if a != b and RANKS.get(b, 99) >= RANKS[a]] == []


def test_no_estimator_reaches_into_another_object():
    found = set()
    for module, path in FILES.items():
        if path.suffix == ".py" and RANKS.get(room(module), 0) >= RANKS["_estimators"]:
            nodes = list(ast.walk(ast.parse(path.read_text())))
            for node in nodes:
                if isinstance(node, ast.Attribute):
                    if ast.unparse(node.value) not in ("self", "super()"):
                        found.add(node.attr)
                elif ast.unparse(getattr(node, "func", node)) in ("getattr", "hasattr"):
                    found |= {
                        getattr(a, "value", "") for a in getattr(node, "args", [])
                    }
    private = {name for name in found if re.match("_[a-z]", str(name))}
    private -= {"_crop", "_predictor", "_reach"}  # what every segmenter offers
    # A named tuple's, scikit-learn's, and those that a record calls on its own draft.
    assert private <= {
        "_replace",
        "_validate_params",
        "_describe",
        "_scores",
        "_sharpen",
        "_shrink",
    }


@pytest.fixture
def registries():
    """Forget the cues that a test defines."""
    before = dict(CUES), dict(RECORDS)
    yield
    for registry, content in zip((CUES, RECORDS), before, strict=True):
        registry.clear()
        registry.update(content)


def assert_is_a_working_cue(name, tmp_path, **params):
    model = forest(cues=("color", name), scale="pixel", **params).fit(X, Y)
    assert model.describe_splits().channel_a.str.startswith(name).any()
    image = np.block([[[X[(i + 5 * j) % 12]] for i in range(7)] for j in range(7)])
    expected = model.predict_proba([image := image[:163, :211]])
    save_model(model, tmp_path / "model")
    with config_context(working_memory=0.05):
        assert_same(load_model(tmp_path / "model").predict_proba([image]), expected)


def test_the_manual_s_new_cue_works(registries, tmp_path):
    code = re.search(r"_features/_contrast.py\n\n((?:   .*\n|\n)+)", PAGE)[1]
    exec(
        textwrap.dedent(code),
        {
            "__name__": "sklearn_stf._features._contrast",
            "__package__": "sklearn_stf._features",
        },
    )
    assert "contrast" in sklearn_stf.SemanticTextonForestClassifier(1).fit(X, Y).cues_
    assert_is_a_working_cue("contrast", tmp_path)


@pytest.mark.parametrize("cells", [1, 2, 3, 8])
@pytest.mark.parametrize("stride", [1, 2])
@pytest.mark.parametrize("is_global", [False, True])
def test_a_cue_may_have_its_own_grid_and_reach(
    cells, stride, is_global, registries, tmp_path
):
    class Coarse(Cue):
        names, share, reach = ("coarse",), 6, np.inf if is_global else 0

        @classmethod
        def plan(cls, value_range, stride):
            return cls(cells * stride)

        def compute(self, tile):
            blue = pool(tile.pixels[..., 2:], self.step, self.step)
            return blue - np.uint8(blue.mean() * is_global) // 4

    assert_is_a_working_cue("coarse", tmp_path, stride=stride, radius=5)


def test_a_coarse_plane_is_read_at_the_right_place(registries):
    class Coarse(Cue):
        names = ("coarse",)

        @classmethod
        def plan(cls, value_range, stride):
            return cls(4)

        def compute(self, tile):
            return pool(tile.pixels, 4, 4)

    images = np.random.default_rng(0).integers(0, 256, (3, 40, 48), dtype=np.uint8)
    means = images.reshape(3, 10, 4, 12, 4).mean(axis=(2, 4))
    y = (means > 128).repeat(4, axis=1).repeat(4, axis=2)
    model = forest(cues=("color", "coarse"), n_stages=1, augment=False, n_estimators=32)
    assert model.fit(images[:2], y[:2]).score(images[2:], y[2:]) > 0.95


def test_a_larger_share_gets_more_splits(registries):
    class Noise(Cue):
        names = ("noise",)

        def compute(self, tile):
            return tile.pixels[..., :1] * np.uint8(73)

    shares = []
    for Noise.share in 0.25, 300:
        model = forest(cues=("color", "noise"), n_stages=1).fit(X, Y)
        shares.append((model.describe_splits().channel_a == "noise").mean())
    assert shares[0] < 0.15 < 0.6 < shares[1]


def test_a_later_version_of_a_cue_is_refused():
    with pytest.raises(ValueError, match="Position has no version 2"):
        CUES["position"](1, version=2)


def test_the_wide_kernels_can_be_turned_off():
    code = "import sklearn_stf._trees._levels as m; print(m.__file__)"
    env = os.environ | {"SKLEARN_STF_AVX2": "0"}
    narrow = subprocess.check_output([sys.executable, "-c", code], env=env, text=True)
    assert Path(narrow).name.startswith("_levels.")
