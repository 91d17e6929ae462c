"""
What does relabelling mend?
===========================

The published forest sees only 8x8 pixels at a time, so its labels are speckled. Patches
of similar colour usually belong to one thing, and can outvote the specks.
"""

import matplotlib.pyplot as plt
import numpy as np
from skimage.color import rgb2hsv
from skimage.util import view_as_blocks
from sklearn.datasets import load_sample_image
from sklearn.frozen import FrozenEstimator

from sklearn_stf import CSSRelabeler, SemanticTextonForestClassifier
from sklearn_stf.datasets import make_scenes
from sklearn_stf.plot import SegmentationDisplay

scenes = make_scenes(40, shape=(240, 320), random_state=0)
X_test, y_test = scenes.data[30:], scenes.target[30:]
forest = SemanticTextonForestClassifier.classic(max_samples=100_000, random_state=0)
forest.fit(scenes.data[:30], scenes.target[:30])

# %%
# Freezing the forest lets both relabelers use it without fitting it again. The scores
# are pixel accuracies on ten new scenes.

frozen = FrozenEstimator(forest)
relabeler = CSSRelabeler(frozen).fit(scenes.data[:30])
models = {
    "published forest": forest,
    "published relabelling": CSSRelabeler.classic(frozen).fit(scenes.data[:30]),
    "default relabelling": relabeler,
}

figure, axes = plt.subplots(2, 4, figsize=(11, 4.1), layout="constrained")
for row, image in zip(axes, X_test[[0, 6]], strict=True):
    row[0].imshow(image)
    row[0].set(xticks=[], yticks=[])
    for ax, model in zip(row[1:], models.values(), strict=True):
        SegmentationDisplay.from_estimator(
            model,
            image,
            class_names=scenes.target_names,
            ax=ax,
            legend=ax is axes[1, 3],
        )
for ax, (name, model) in zip(axes[0, 1:], models.items(), strict=True):
    ax.set_title(f"{name}: {model.score(X_test, y_test):.0%}", fontsize=11)
plt.show()

# %%
# Whose votes does a patch hear? Here is the colour similarity of a marked patch to all
# others, computed as in the :ref:`methods <relabelling_method>`. The relabeler also
# weighs each vote by distance, and hears none from beyond the circle.
#
# The photo is by danielbuechele (CC BY 2.0), and comes with scikit-learn.

size, n_bins = relabeler.patch_size, relabeler.n_bins
photo = load_sample_image("china.jpg")[: 427 // size * size, : 640 // size * size]
bins = np.minimum(rgb2hsv(photo) * n_bins, n_bins - 1).astype(int)
patches = view_as_blocks(bins, (size, size, 1))
histograms = (patches == np.arange(n_bins)).mean(axis=(3, 4))

figure, axes = plt.subplots(1, 3, figsize=(11, 2.5), layout="constrained")
extent = axes[0].imshow(photo).get_extent()
for ax, (x, y) in zip(axes[1:], [(420, 260), (100, 372)], strict=True):
    distances = ((histograms - histograms[y // size, x // size]) ** 2).sum(axis=(2, 3))
    similarity = ax.imshow(
        np.exp(-distances / relabeler.bandwidth), "magma", extent=extent
    )
    ax.autoscale(False)
    ax.add_patch(plt.Circle((x, y), 2 * relabeler.reach, fill=False, color="white"))
    for marked in axes[0], ax:
        marked.plot(x, y, "s", color="cyan", fillstyle="none")
plt.setp(axes, xticks=[], yticks=[])
figure.colorbar(similarity, label="similarity")
plt.show()
