"""
Which boxes tell places apart?
==============================

Fukuta, Yamauchi and Fujiyoshi asked how large the boxes should be, which feature types
the trees choose, and which places get confused. This repeats their studies with their
forest on 30 rendered streets, training in two weathers and testing in three others.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.model_selection import validation_curve

from sklearn_stf import GeometricContextTransformer, LocationForestClassifier
from sklearn_stf.datasets import make_scenes
from sklearn_stf.plot import LocationBoxesDisplay

scenes = make_scenes(150, n_places=30, random_state=7)
photos, places = scenes.data, scenes.places
maps = GeometricContextTransformer(stride=2).fit_transform(photos)
train, test = np.split(np.arange(150), [60])

# %%
# The most informative splits, over one of the streets. They read the maps of geometric
# context, at the same positions in every photo. Here each tree sees all the photos: on
# a handful, many splits are perfect, and the choice among them says nothing.

forest = LocationForestClassifier.classic(max_samples=1.0, random_state=0)
splits = forest.fit(maps, places).describe_splits()

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 3.4), layout="constrained")
LocationBoxesDisplay.from_estimator(forest, photos[2], ax=left, n_splits=8)
shares = 100 * splits.groupby("feature_type").importance.sum()
shares.plot.bar(ax=right, rot=0, xlabel="feature type", ylabel="% of the gain")
plt.show()

# %%
# Accuracy against the radius, on those maps and on the photos' own colours. Forests
# this small vary, so each point is the mean of three.

radii = [0.01, 0.025, 0.05, 0.1, 0.2, 0.4]
figure, ax = plt.subplots(figsize=(6, 3.4), layout="constrained")
for name, X in {"geometric context": maps, "colours": photos}.items():
    scores = [
        validation_curve(
            LocationForestClassifier.classic(random_state=seed),
            X,
            places,
            param_name="radius",
            param_range=radii,
            cv=[(train, test)],
        )[1]
        for seed in range(3)
    ]
    ax.semilogx(radii, 100 * np.mean(scores, axis=0), "o-", label=name)
ax.set(xlabel="radius, as a share of the height", ylabel="accuracy (%)")
ax.set_xticks(radii, radii)
ax.minorticks_off()
ax.legend()
plt.show()

# %%
# The queries that gave their own street the least probability, each above the likeliest
# of the other streets.

forest = LocationForestClassifier.classic(random_state=0)
proba = forest.fit(maps[train], places[train]).predict_proba(maps[test])
is_own = places[test, None] == forest.classes_
rivals = np.where(is_own, -1, proba).argmax(axis=1)

figure, axes = plt.subplots(2, 5, figsize=(10, 3.7), layout="constrained")
for column, i in zip(axes.T, proba[is_own].argsort(), strict=False):
    for ax, scene in zip(column, [test[i], rivals[i]], strict=True):
        ax.imshow(photos[scene])
        ax.set_title(f"street {places[scene]} (p = {proba[i, places[scene]]:.2f})")
plt.setp(axes, xticks=[], yticks=[])
axes[0, 0].set_ylabel("query")
axes[1, 0].set_ylabel("rival")
plt.show()
