"""
What do the trees see?
======================

A *semantic texton* is a leaf: the pixels that reach it look alike, in ways that help to
tell classes apart. Trees grown on rendered streets group the pixels of any photo.

The photo is by Rachel Michetti (CC0), and comes with scikit-image.
"""

import matplotlib.pyplot as plt
from skimage.data import coffee

from sklearn_stf import SemanticTextonForestClassifier
from sklearn_stf.datasets import make_scenes
from sklearn_stf.plot import SegmentationDisplay

scenes = make_scenes(24, random_state=0)
photo = coffee()

figure, axes = plt.subplots(1, 3, figsize=(10, 2.6), layout="constrained")
axes[0].imshow(photo)
axes[0].set(title="photo", xticks=[], yticks=[])
for ax, depth in zip(axes[1:], [4, 7], strict=True):
    tree = SemanticTextonForestClassifier.classic(
        n_estimators=1, max_depth=depth, random_state=0
    ).fit(scenes.data, scenes.target)
    leaves = tree.apply([photo])[0][..., 0]
    SegmentationDisplay.from_predictions(photo, leaves, ax=ax, alpha=0.9, legend=False)
    ax.set_title(f"leaves at depth {depth}")
plt.show()

# %%
# The default forest has more to choose from: texture, position, boxes around the pixel
# and, in its second stage, the classes that the first one predicts. ``describe_splits``
# has a row for each split.

forest = SemanticTextonForestClassifier(16, max_samples=20_000, random_state=0)
splits = forest.fit(scenes.data, scenes.target).describe_splits()
first = splits[splits.stage == 0]
first = first.assign(importance=100 * first.importance / first.importance.sum())

figure, axes = plt.subplots(1, 3, figsize=(10, 3.4), layout="constrained")
columns = {
    "channel_a": "plane",
    "radius_a": "box radius",
    "feature_type": "feature type",
}
for ax, (column, title) in zip(axes, columns.items(), strict=True):
    shares = first.groupby(column).importance.sum()
    if column != "radius_a":
        shares = shares.sort_values().tail(10)
    shares.plot.barh(ax=ax, title=title, xlabel="% of the gain", ylabel="")
plt.show()
