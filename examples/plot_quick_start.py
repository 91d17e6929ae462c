"""
Quick start
===========

How do I label every pixel of a photo? Draw a few strokes, tune the forest like any
scikit-learn estimator, and let it fill in the rest. These strokes are lines drawn by
the code below; yours may come from any paint program.

The photo is by danielbuechele (CC BY 2.0), and comes with scikit-learn.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from PIL import Image, ImageDraw
from sklearn.base import clone
from sklearn.datasets import load_sample_image
from sklearn.model_selection import GridSearchCV

from sklearn_stf import SemanticTextonForestClassifier
from sklearn_stf.metrics import get_scorer
from sklearn_stf.model_selection import split_by_region
from sklearn_stf.plot import SegmentationDisplay

photo = load_sample_image("china.jpg")
lines = {  # each is x, y, x, y...
    "sky": [
        (20, 120, 70, 30, 140, 20),
        (290, 60, 620, 20),
        (335, 175, 540, 130),
        (55, 130, 70, 175),
        (340, 110, 600, 80),
    ],
    "tower": [
        (205, 50, 120, 125, 295, 125),
        (110, 185, 300, 175),
        (100, 220, 310, 255),
        (100, 290, 310, 300),
        (220, 380, 340, 335),
    ],
    "lake": [
        (335, 215, 540, 215),
        (350, 245, 535, 240),
        (355, 290, 480, 268),
        (35, 290, 70, 225),
    ],
    "trees": [
        (5, 180, 25, 240),
        (20, 335, 190, 400),
        (390, 400, 450, 325),
        (480, 330, 620, 400),
        (600, 145, 610, 320),
    ],
}
canvas = Image.new("I", photo.shape[1::-1], -1)  # -1 is unlabelled
for label, own in enumerate(lines.values()):
    for line in own:
        ImageDraw.Draw(canvas).line(line, label, width=5)
strokes = np.asarray(canvas)

# %%
# Estimators take collections, so a single photo goes in a list. The search holds out
# whole strokes. This forest is smaller than the default one, to be done in seconds.

X, y, cv = split_by_region([photo], [strokes], n_splits=3, random_state=0)
forest = SemanticTextonForestClassifier(24, random_state=0)
grid = {"radius": [0, 64], "max_depth": [1, 7], "feature_type": ["diff", "all"]}
search = GridSearchCV(forest, grid, cv=cv, scoring=get_scorer("mean_iou")).fit(X, y)

results = pd.DataFrame(search.cv_results_["params"])
results["mean_iou"] = search.cv_results_["mean_test_score"]
print(results.sort_values("mean_iou").round(2).to_string(index=False))

# %%
# Compare the worst setting with the best.

figure, axes = plt.subplots(1, 3, figsize=(12, 3), layout="constrained")
style = {"colors": ["skyblue", "orangered", "royalblue", "limegreen"], "legend": False}
SegmentationDisplay.from_predictions(photo, strokes, ax=axes[0], alpha=1, **style)
axes[0].set_title(f"{np.mean(strokes >= 0):.0%} of the pixels are labelled", size=10)
for ax, i in (axes[1], results.mean_iou.idxmin()), (axes[2], search.best_index_):
    params = search.cv_results_["params"][i]
    model = clone(forest).set_params(**params).fit([photo], [strokes])
    style["legend"] = ax is axes[2]
    SegmentationDisplay.from_estimator(
        model, photo, class_names=[*lines], ax=ax, **style
    )
    setting = ", ".join(f"{name}={value}" for name, value in params.items())
    ax.set_title(f"{setting}\nheld-out mean IoU {results.mean_iou[i]:.2f}", size=10)

figure.savefig("quick_start.png")
print("Saved quick_start.png")
