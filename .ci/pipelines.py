"""Run a segmentation search and a localization Pipeline on an installed package."""

from importlib.resources import files

from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import sklearn_stf as stf
from sklearn_stf.datasets import make_scenes
from sklearn_stf.metrics import get_scorer

assert "site-packages" in stf.__file__, f"{stf.__file__} is not an installed copy"
assert files(stf).joinpath("py.typed").is_file()

scenes = make_scenes(6, n_places=3, shape=(48, 64), random_state=0)
search = GridSearchCV(
    stf.CSSRelabeler(stf.SemanticTextonForestClassifier(8, random_state=0)),
    {
        "estimator__radius": [8, 32],
        "estimator__max_depth": [10, 16],
        "estimator__feature_type": ["diff", "all"],
    },
    scoring=get_scorer("mean_iou"),
    cv=3,
    error_score="raise",
).fit(scenes.data, scenes.target)
assert search.best_score_ > 0.2, search.best_score_

photos = make_scenes(6, n_places=3, random_state=0)
locator = make_pipeline(
    stf.GeometricContextTransformer(),
    stf.LocationForestClassifier(radius=0.1, random_state=0),
).fit(photos.data[:3], photos.places[:3])
accuracy = locator.score(photos.data[3:], photos.places[3:])
assert accuracy > 0.6, accuracy

print(f"{stf.__file__}: mean IoU {search.best_score_:.2f}, places {accuracy:.2f}")
