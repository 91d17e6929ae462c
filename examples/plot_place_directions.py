"""
Location alone, or with direction?
==================================

A location looks different in each direction. Should the directions be one class, or one
each? Here the left, middle and right thirds of a rendered view stand for three
directions. The forests train in sunshine and are tested in two other weathers.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from sklearn_stf import GeometricContextTransformer, LocationForestClassifier
from sklearn_stf.datasets import make_scenes

scenes = make_scenes(60, n_places=20, shape=(160, 330), random_state=7)
photos = np.concatenate(np.split(scenes.data, 3, axis=2))
maps = GeometricContextTransformer(gradients=True, stride=4).fit_transform(photos)
locations, directions = np.tile(scenes.places, 3), np.repeat([0, 1, 2], 60)
train = np.tile(scenes.weather == "sun", 3)

# %%
# A location and a direction make one label, from which either can be read back.

views = 3 * locations + directions
forests = {
    "published": LocationForestClassifier.classic(random_state=0),
    "default": LocationForestClassifier(500, random_state=0),
}
scores = {}
for name, forest in forests.items():
    alone = forest.fit(maps[train], locations[train]).predict(maps[~train])
    joint = forest.fit(maps[train], views[train]).predict(maps[~train])
    scores[name] = {
        "location,\ntrained alone": np.mean(alone == locations[~train]),
        "location,\ntrained jointly": np.mean(joint // 3 == locations[~train]),
        "location\nand direction": np.mean(joint == views[~train]),
    }

figure, axes = plt.subplots(
    1, 4, figsize=(10, 3), width_ratios=[1, 1, 1, 2.4], layout="constrained"
)
for ax, photo, name in zip(
    axes, photos[2::60], ["left", "ahead", "right"], strict=False
):
    ax.imshow(photo)
    ax.set(title=name, xticks=[], yticks=[])
(100 * pd.DataFrame(scores)).plot.bar(ax=axes[3], rot=0, ylabel="accuracy (%)")
axes[3].legend(loc="lower right", framealpha=1)
plt.show()
