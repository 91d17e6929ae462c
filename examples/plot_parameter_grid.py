"""
Radius, depth and feature type
==============================

Which of the three matters most? A grid search tries every combination, here on a very
small forest and very small scenes.
"""

import matplotlib.pyplot as plt
import pandas as pd
from sklearn.model_selection import GridSearchCV, ShuffleSplit

from sklearn_stf import SemanticTextonForestClassifier
from sklearn_stf.datasets import make_scenes
from sklearn_stf.metrics import get_scorer

scenes = make_scenes(50, shape=(48, 64), random_state=0)
forest = SemanticTextonForestClassifier(
    12, max_samples=5000, n_stages=1, augment=False, image_prior=False, random_state=0
)
grid = {
    "radius": [0, 4, 16],
    "max_depth": [2, 5, 10],
    "feature_type": ["value", "diff", "abs", "all"],
}
search = GridSearchCV(
    forest,
    grid,
    scoring=get_scorer("mean_iou"),
    cv=ShuffleSplit(1, test_size=20, random_state=0),
    refit=False,
).fit(scenes.data, scenes.target)
print(search.best_params_)

# %%
# With one split, differences of a point or two are noise.

results = pd.DataFrame(search.cv_results_["params"])
results["iou"] = 100 * search.cv_results_["mean_test_score"]

figure, axes = plt.subplots(1, 4, figsize=(10, 2.9), sharey=True, layout="constrained")
for ax, feature_type in zip(axes, grid["feature_type"], strict=True):
    rows = results[results.feature_type == feature_type]
    table = rows.pivot(index="max_depth", columns="radius", values="iou")
    image = ax.imshow(
        table, vmin=results.iou.min(), vmax=results.iou.max(), origin="lower"
    )
    ax.set(title=f'"{feature_type}"', xlabel="radius")
    ax.set_xticks(range(3), table.columns)
    ax.set_yticks(range(3), table.index)
    for i, value in enumerate(table.to_numpy().flat):
        color = "black" if image.norm(value) > 0.5 else "white"
        ax.text(i % 3, i // 3, f"{value:.0f}", color=color, ha="center", va="center")
axes[0].set_ylabel("max_depth")
figure.colorbar(image, ax=axes, label="mean IoU (%)", shrink=0.8)
plt.show()
