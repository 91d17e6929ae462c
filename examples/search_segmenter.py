"""
Search the parameters of a segmenter
====================================

Which box radius, depth and feature type suit your labelled images? Run::

    python examples/search_segmenter.py FOLDER

``FOLDER`` holds ``train/images`` and ``train/labels``, and the same under ``val`` or
``test``. A label is a class id, or 255 for an unlabelled pixel. The search uses only
``train``; the best model is then scored and drawn on the other split. An optional
``classes.csv``, with the columns ``id`` and ``name``, names the classes.
"""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.model_selection import GridSearchCV, KFold

from sklearn_stf import CSSRelabeler, SemanticTextonForestClassifier
from sklearn_stf.datasets import load_segmentation_folder
from sklearn_stf.metrics import get_scorer, segmentation_report
from sklearn_stf.plot import SegmentationDisplay

parser = argparse.ArgumentParser(description="Search a segmenter's parameters.")
parser.add_argument("folder", type=Path)
parser.add_argument("--output", type=Path, default=Path("overlays"))
args = parser.parse_args()

held_out = "val" if (args.folder / "val").is_dir() else "test"
train, test = (
    load_segmentation_folder(split / "images", split / "labels", void=255)
    for split in (args.folder / "train", args.folder / held_out)
)
names = {}
if (table := args.folder / "classes.csv").exists():
    names = pd.read_csv(table, index_col="id")["name"].to_dict()

# A small forest keeps the search to minutes. The default one is more accurate.
forest = SemanticTextonForestClassifier(
    32, max_samples=30_000, n_stages=1, n_jobs=-1, random_state=0
)
search = GridSearchCV(
    CSSRelabeler(forest),
    {
        "estimator__radius": [8, 64],
        "estimator__max_depth": [6, 12],
        "estimator__feature_type": ["diff", "all"],
    },
    scoring=get_scorer("mean_iou"),
    # Files in the order of their names are often in the order of their classes.
    cv=KFold(3, shuffle=True, random_state=0),
    error_score="raise",
    verbose=1,
).fit(train.data, train.target)

results = pd.DataFrame(search.cv_results_["params"]).assign(
    mean_iou=search.cv_results_["mean_test_score"],
    fit_seconds=search.cv_results_["mean_fit_time"],
)
print(results.sort_values("mean_iou", ascending=False).round(3).to_string(index=False))

predicted = search.predict(test.data)
print(f"\nThe best model on {held_out}")
report = segmentation_report(test.target, predicted)
print(report.rename(index=names).round(2).to_string())

args.output.mkdir(parents=True, exist_ok=True)
for i in np.unique(np.linspace(0, len(predicted) - 1, 12, dtype=int)):
    figure, axes = plt.subplots(1, 2, figsize=(10, 3.6), layout="constrained")
    maps = {"truth": test.target[i], "prediction": predicted[i]}
    shown = {c: names.get(c, c) for c in np.union1d(*maps.values()).tolist()}
    for ax, (title, labels) in zip(axes, maps.items(), strict=True):
        SegmentationDisplay.from_predictions(
            test.data[i], labels, class_names=shown, ax=ax, legend=ax is axes[1]
        )
        ax.set_title(title)
    figure.savefig(args.output / f"{Path(test.filenames[i]).stem}.png")
    plt.close(figure)
print(f"\nSaved overlays in {args.output}")
