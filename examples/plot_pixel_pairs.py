"""
The forest's features, with other classifiers
=============================================

Can another model use the same probes? :class:`~sklearn_stf.RandomPixelPairFeatures`
turns patches into a table, and :class:`~sklearn_stf.PixelClassifier` makes a segmenter
of any classifier of patches.

The stained tissue comes with scikit-image. The scribbles are lines drawn in code.
"""

import matplotlib.pyplot as plt
import numpy as np
from PIL import Image, ImageDraw
from skimage.data import immunohistochemistry
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_stf import PixelClassifier, RandomPixelPairFeatures
from sklearn_stf.plot import SegmentationDisplay

image = immunohistochemistry()[::2, ::2]
strokes = [  # label, then x, y, x, y...
    (0, (15, 20, 60, 95, 110, 60)),
    (0, (155, 180, 170, 215, 185, 180)),
    (0, (25, 150, 60, 200, 60, 240)),
    (0, (195, 20, 200, 110)),
    (1, (85, 140, 110, 180, 110, 240)),
    (1, (120, 135, 215, 155, 235, 230)),
    (1, (242, 20, 242, 120)),
    (1, (5, 200, 15, 245)),
]
canvas = Image.new("I", image.shape[1::-1], -1)
for label, line in strokes:
    ImageDraw.Draw(canvas).line(line, label, width=4)
scribbles = np.asarray(canvas)

features = RandomPixelPairFeatures(96, radius=2, random_state=0)
classifiers = {
    "logistic regression": make_pipeline(
        features, StandardScaler(), LogisticRegression()
    ),
    "extra trees": make_pipeline(features, ExtraTreesClassifier(30)),
}

style = {"class_names": ["stained", "unstained"], "colors": ["orangered", "royalblue"]}
figure, axes = plt.subplots(1, 3, figsize=(10, 3.2), layout="constrained")
SegmentationDisplay.from_predictions(
    image, scribbles, ax=axes[0], alpha=1, legend=False, **style
)
axes[0].set_title("scribbles")
for ax, (title, classifier) in zip(axes[1:], classifiers.items(), strict=True):
    model = PixelClassifier(classifier, patch_size=11, random_state=0)
    model.fit([image], [scribbles])
    SegmentationDisplay.from_estimator(
        model, image, ax=ax, alpha=0.4, legend=ax is axes[-1], **style
    )
    ax.set_title(title)
plt.show()
