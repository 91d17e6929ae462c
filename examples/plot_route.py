"""
Follow a route
==============

How much do earlier frames help? A camera passes 60 rendered places in the sun, and
again in the snow, seen through a noisy lens. On the way it stops, and is later carried
back. Lone frames are misplaced now and then; the tracker lags only at the jump.
"""

import matplotlib.pyplot as plt
import numpy as np

from sklearn_stf import LocationForestClassifier, PositionRegressor, RouteTracker
from sklearn_stf.datasets import make_scenes

scenes = make_scenes(300, n_places=60, shape=(48, 64), random_state=0)
sunny, snowy = scenes.data[:60], scenes.data[scenes.weather == "snow"]
truth = np.r_[0:25, [25] * 10, 26:60, 10:35]
noise = np.random.default_rng(0).normal(0, 25, snowy.shape)
frames = np.uint8((snowy + noise).clip(0, 255))[truth]

forest = LocationForestClassifier(300, random_state=0)
tracker = RouteTracker(forest).fit(sunny)
answers = {
    "each frame alone": tracker.estimator_.predict(frames),
    "tracked": tracker.predict(frames),
}

figure, axes = plt.subplots(1, 2, figsize=(9, 3.6), sharey=True, layout="constrained")
for ax, (title, places) in zip(axes, answers.items(), strict=True):
    ax.plot(truth, ".", color="0.8", markersize=14, label="truth")
    ax.plot(places, ".", label="answer")
    ax.set(title=f"{title}: {np.mean(places == truth):.0%} right", xlabel="frame")
axes[0].set_ylabel("place")
axes[1].legend(loc="upper left")
plt.show()

# %%
# Given where each photo was taken, here every 12 metres, answer with a position.

model = PositionRegressor(forest).fit(sunny, 12.0 * np.arange(60))
errors = abs(model.predict(snowy) - 12.0 * np.arange(60))
print(f"Median error: {np.median(errors):.1f} m")
