"""
Search the parameters of place recognition
==========================================

Which box radius, depth and feature type recognise your places best? Run::

    python examples/search_places.py FOLDER

``FOLDER`` has one sub-folder per place. Photos of one visit share a file name, such
as ``month_03.jpg``, and stay in one fold: a fold trains on a few visits and is tested
on all the others.
"""

import argparse
from pathlib import Path

import pandas as pd
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import Pipeline

from sklearn_stf import (
    GeometricContextTransformer,
    LocationForestClassifier,
    RandomPixelPairFeatures,
)
from sklearn_stf.datasets import load_place_folder

parser = argparse.ArgumentParser(description="Search place recognition's parameters.")
parser.add_argument("folder", type=Path)
places = load_place_folder(parser.parse_args().folder)
visits = [Path(name).stem for name in places.filenames]

# The transformer learns nothing from these photos, so it can stay outside the search.
context = GeometricContextTransformer(gradients=True, stride=4)
maps = list(context.fit_transform(places.data))

# Swapping the two sides leaves few photos to train on, as in real use.
splitter = GroupKFold(min(6, len(set(visits))))
folds = [(few, rest) for rest, few in splitter.split(maps, groups=visits)]

radii, feature_types = [0.02, 0.05, 0.15], ["value", "diff", "all"]
forest = LocationForestClassifier(500, random_state=0)
pairs = RandomPixelPairFeatures(2000, random_state=0)
searches = {
    "Location forest": (
        forest,
        {"radius": radii, "max_depth": [2, 6], "feature_type": feature_types},
    ),
    "Random pairs and a linear classifier": (
        Pipeline([("pairs", pairs), ("linear", RidgeClassifier())]),
        {"pairs__radius": radii, "pairs__feature_type": feature_types},
    ),
}
for title, (model, grid) in searches.items():
    search = GridSearchCV(model, grid, cv=folds, refit=False).fit(maps, places.target)
    results = pd.DataFrame(search.cv_results_["params"]).assign(
        accuracy=search.cv_results_["mean_test_score"]
    )
    ranked = results.sort_values("accuracy", ascending=False).round(3)
    print(f"\n{title}\n{ranked.to_string(index=False)}")
