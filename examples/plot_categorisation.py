"""
Categorise whole images
=======================

Brick, grass or gravel? :class:`~sklearn_stf.BagOfSemanticTextons` describes an image by
how many of its pixels reach each node of a forest, and a support vector machine
compares those histograms. Only one label per image is needed.

The three textures come with scikit-image. Tiles from their upper halves are for
training, and those from their lower halves for testing.
"""

import matplotlib.pyplot as plt
import numpy as np
from skimage import data
from skimage.exposure import equalize_hist
from skimage.util import view_as_blocks
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from sklearn_stf import BagOfSemanticTextons
from sklearn_stf.metrics import histogram_intersection_kernel

textures = {"brick": data.brick(), "grass": data.grass(), "gravel": data.gravel()}
blocks = np.array([view_as_blocks(image, (32, 32)) for image in textures.values()])

# Equalising each tile leaves nothing to be told from its brightness or contrast.
X_train, X_test = (
    np.array([equalize_hist(tile) for tile in half.reshape(-1, 32, 32)])
    for half in np.split(blocks, 2, axis=1)
)
y = np.repeat(list(textures), len(X_train) // 3)

model = make_pipeline(
    BagOfSemanticTextons(random_state=0),
    SVC(C=10, kernel=histogram_intersection_kernel),
).fit(X_train, y)
predicted = model.predict(X_test)

# %%
# Each row shows random test tiles of one texture, under the name they were given.

figure, axes = plt.subplots(3, 8, figsize=(9, 4.4), layout="constrained")
rng = np.random.default_rng(0)
for row, name in zip(axes, textures, strict=True):
    row[0].set_ylabel(name)
    for ax, i in zip(row, rng.permutation(np.flatnonzero(y == name)), strict=False):
        ax.imshow(X_test[i], cmap="gray")
        ax.set_title(predicted[i], color="black" if predicted[i] == name else "red")
        ax.set(xticks=[], yticks=[])
figure.suptitle(f"{np.mean(predicted == y):.0%} of {len(y)} test tiles are right")
plt.show()
