"""Print hashes of fitted models and their outputs, to compare two builds."""

from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

import sklearn_stf as stf
from sklearn_stf.datasets import make_scenes
from sklearn_stf.io import save_model

scenes = make_scenes(15, n_places=5, shape=(61, 83), random_state=0)
forest = stf.SemanticTextonForestClassifier(8, max_samples=20_000, random_state=0)
locator = stf.LocationForestClassifier(50, random_state=0)
context = stf.GeometricContextTransformer(gradients=True)
cases = {
    "forest": (stf.CSSRelabeler(forest.set_params(stride=3)), scenes.target),
    "scribbles": (
        stf.CSSRelabeler(clone(forest).set_params(stride=1, rgb=False)),
        np.where(np.arange(83) % 9, -1, scenes.target),
    ),
    "classic": (
        stf.CSSRelabeler.classic(forest.classic(random_state=0)),
        scenes.target,
    ),
    "bag": (stf.BagOfSemanticTextons(random_state=0), scenes.places),
    "pairs": (stf.RandomPixelPairFeatures(random_state=0), scenes.places),
    "places": (make_pipeline(context, locator), scenes.places),
}

with TemporaryDirectory() as folder:
    path = Path(folder, "model.stf")
    for name, (model, y) in cases.items():
        save_model(model.fit(scenes.data[:13], y[:13]), path)
        method = getattr(model, "predict_proba", None) or model.transform
        contents = path.read_bytes(), method(scenes.data[13:] / 255).tobytes()
        print(name, *(sha256(content).hexdigest()[:16] for content in contents))

model = stf.CSSRelabeler(clone(forest).set_params(stride=1, spacing=(1.5, 1, 1)))
(proba,) = model.fit([scenes.data], [scenes.target]).predict_proba([scenes.data[::-1]])
print("volume", sha256(proba.tobytes()).hexdigest()[:16])
