"""
Unknown places, and new ones
============================

Has the camera been here before? Probabilities only compare the known places with each
other, but ``score_samples`` compares a photo with the training photos. ``partial_fit``
then adds the new places, without the earlier photos.
"""

import matplotlib.pyplot as plt
import numpy as np

from sklearn_stf import GeometricContextTransformer, LocationForestClassifier
from sklearn_stf.datasets import make_scenes

photos = make_scenes(120, n_places=60, random_state=0).data  # in sun, then overcast
maps = GeometricContextTransformer(gradients=True, stride=2).fit_transform(photos)
references, queries, places = maps[:60], maps[60:], np.arange(60)

forest = LocationForestClassifier(500, random_state=0).fit(references[:40], places[:40])
before = forest.score_samples(queries)
after = forest.partial_fit(references[40:], places[40:]).score_samples(queries)

figure, axes = plt.subplots(1, 2, figsize=(9, 3.6), sharey=True, layout="constrained")
for ax, scores in zip(axes, (before, after), strict=True):
    ax.hist(
        [scores[:40], scores[40:]],
        bins=np.linspace(0, 1, 26),
        stacked=True,
        label=["40 places known at first", "20 other places"],
    )
    ax.set_xlabel("score_samples")
axes[0].set(title="after fit", ylabel="queries")
axes[1].set_title("after partial_fit on the others")
axes[1].legend()
plt.show()
