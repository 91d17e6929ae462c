"""What happens without the extra ``backbone``, whether or not it is installed."""

import subprocess
import sys

import pytest
from models import X, fitted
from sklearn.frozen import FrozenEstimator

from sklearn_stf import GeometricContextTransformer

SCRIPT = """
import sys
import pytest
import sklearn_stf as stf
from sklearn_stf.datasets import make_scenes

scenes = make_scenes(2, shape=(24, 32), random_state=0)
stf.SemanticTextonForestClassifier(2).fit(scenes.data, scenes.target)
stf.GeometricContextTransformer().fit_transform(scenes.data)
libraries = {"cachetools", "huggingface_hub", "torch", "transformers"}
assert not libraries & sys.modules.keys()

sys.modules.update(dict.fromkeys(libraries))  # which makes their imports fail
for model in (
    stf.PretrainedFeatures(),
    stf.SemanticTextonForestClassifier(backbone="facebook/dinov2-small"),
    stf.GeometricContextTransformer(backbone=True),
):
    with pytest.raises(ImportError, match="the extra 'backbone'"):
        model.fit(scenes.data, scenes.target)
"""


def test_only_a_backbone_needs_its_extra():
    assert subprocess.run([sys.executable, "-c", SCRIPT]).returncode == 0


def test_a_packaged_backbone_and_an_estimator_exclude_each_other():
    own = FrozenEstimator(fitted("forest"))
    with pytest.raises(ValueError, match="Pass only one"):
        GeometricContextTransformer(own, backbone=True).fit(X)
