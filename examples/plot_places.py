"""
Recognise places in any weather
===============================

Is one sunny photo of a street enough to know it again in fog or snow? Here are 30
rendered streets, each seen five times from a slightly different spot. The last one is
left out of training. Rendered streets are far easier than real ones, for which see the
:doc:`benchmarks </benchmarks>`.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.pipeline import make_pipeline

from sklearn_stf import GeometricContextTransformer, LocationForestClassifier
from sklearn_stf.datasets import make_scenes

scenes = make_scenes(150, n_places=30, random_state=7)
photos = scenes.data.reshape(5, 30, *scenes.data.shape[1:])
weathers, known = scenes.weather[::30], np.arange(29)

locator = make_pipeline(
    GeometricContextTransformer(gradients=True, stride=2),
    LocationForestClassifier(500, random_state=0),
).fit(photos[0, known], known)
proba = np.array([locator.predict_proba(queries) for queries in photos[1:]])
accuracies = np.mean(proba[:, known].argmax(axis=-1) == known, axis=1)

# %%
# Under each query is the forest's answer, with its probability. The unknown street gets
# an answer too.

figure, axes = plt.subplots(3, 5, figsize=(10, 5.6), layout="constrained")
for place, row in zip([1, 2, 29], axes, strict=True):
    for ax, photo in zip(row, photos[:, place], strict=True):
        ax.imshow(photo)
    row[0].set_xlabel(f"street {place}" if place in known else "not in training")
    for ax, odds in zip(row[1:], proba[:, place], strict=True):
        color = "green" if odds.argmax() == place else "red"
        ax.set_xlabel(f"street {odds.argmax()} (p = {odds.max():.2f})", color=color)
axes[0, 0].set_title(f"{weathers[0]}: training")
for ax, weather, accuracy in zip(axes[0, 1:], weathers[1:], accuracies, strict=True):
    ax.set_title(f"{weather}: {accuracy:.0%} right")
plt.setp(axes, xticks=[], yticks=[])
plt.show()
