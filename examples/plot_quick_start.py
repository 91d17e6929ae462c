"""
Quick start
===========

How do I label every pixel of an image? Fit a forest on images and their label maps,
tune it like any scikit-learn estimator, and look at what it makes of new images.
"""

import matplotlib.pyplot as plt
import pandas as pd
from sklearn.model_selection import GridSearchCV, train_test_split

from sklearn_stf import CSSRelabeler, SemanticTextonForestClassifier
from sklearn_stf.datasets import make_scenes
from sklearn_stf.metrics import get_scorer, segmentation_report
from sklearn_stf.plot import SegmentationDisplay

scenes = make_scenes(40, random_state=0)
X_train, X_test, y_train, y_test = train_test_split(
    scenes.data, scenes.target, test_size=10, shuffle=False
)

# %%
# One image is one sample, so the search splits by image. This forest is much smaller
# than the default one, to be done in seconds.

forest = SemanticTextonForestClassifier(32, max_samples=12_000, random_state=0)
search = GridSearchCV(
    CSSRelabeler(forest),
    {"estimator__radius": [4, 32]},
    scoring=get_scorer("mean_iou"),
    cv=2,
).fit(X_train, y_train)
print(pd.DataFrame(search.cv_results_)[["params", "mean_test_score"]].round(3))

# %%
# Score the best model on the scenes that it has not seen, class by class.

report = segmentation_report(y_test, search.predict(X_test))
print(report.rename(index=dict(enumerate(scenes.target_names))).round(2))

# %%
# Draw three of them.

figure, axes = plt.subplots(2, 3, figsize=(9, 4.1), layout="constrained")
for image, (above, below) in zip(X_test[[0, 3, 7]], axes.T, strict=True):
    above.imshow(image)
    above.set(xticks=[], yticks=[])
    SegmentationDisplay.from_estimator(
        search,
        image,
        class_names=scenes.target_names,
        ax=below,
        legend=below is axes[1, 2],
    )
axes[0, 0].set_ylabel("new scene")
axes[1, 0].set_ylabel("prediction")

figure.savefig("quick_start.png")
print("Saved quick_start.png")
