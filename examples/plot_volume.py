"""
Balls and rods in a volume
==========================

What does the third axis add? In any one slice of this simulated volume, a ball and a
rod are both discs. A forest that looks across slices tells them apart, from three
labelled slices.
"""

import matplotlib.pyplot as plt
import numpy as np

from sklearn_stf import CSSRelabeler, SemanticTextonForestClassifier
from sklearn_stf.metrics import mean_iou
from sklearn_stf.plot import SegmentationDisplay


def simulate(seed):
    """Return a noisy volume and its labels: columns of balls, and rods."""
    rng, truth = np.random.default_rng(seed), np.zeros((64, 96, 96), np.int8)
    z, y, x = np.indices(truth.shape, sparse=True)
    for row, col in 8 + 16 * np.argwhere(np.ones((6, 6))):
        squares = (y - row) ** 2 + (x - col) ** 2
        if rng.random() < 0.5:
            truth[squares + ((z + rng.integers(16)) % 16 - 8) ** 2 <= 36] = 1
        else:
            truth[:, squares[0] <= rng.uniform(10, 36)] = 2
    return (truth > 0) + rng.normal(0, 0.25, truth.shape), truth


(volume, truth), (new_volume, new_truth) = simulate(0), simulate(1)
labels, chosen = np.full_like(truth, -1), [14, 32, 50]
labels[chosen] = truth[chosen]

# %%
# In a list, the array is one volume. Bare, it is a stack of separate images.

model = CSSRelabeler(SemanticTextonForestClassifier(32, random_state=0))
predictions = {
    "slice by slice": model.fit(volume[chosen], truth[chosen]).predict(new_volume),
    "as a volume": model.fit([volume], [labels]).predict([new_volume])[0],
}

figure, axes = plt.subplots(2, 3, figsize=(10, 5.2), layout="constrained")
for row, (title, predicted) in zip(axes, predictions.items(), strict=True):
    SegmentationDisplay.from_predictions(
        new_volume,
        predicted,
        class_names=["matrix", "ball", "rod"],
        colors=["none", "orangered", "deepskyblue"],
        center=(32, 40, 56),
        ax=row,
    )
    row[0].set_ylabel(f"{title}\nmean IoU {mean_iou(new_truth, predicted):.2f}")
plt.show()
