"""
Scribbles on a micrograph
=========================

Are a few strokes enough for a stained section? Mark some pixels of each tissue, leave
the rest at -1, and the forest classifies every pixel. Its doubts show where the next
stroke would help most.

The section, of colonic glands, is from the Center for Microscopy and Molecular Imaging,
and comes with scikit-image. The strokes are drawn by the code below.
"""

import matplotlib.pyplot as plt
import numpy as np
from skimage.data import immunohistochemistry

from sklearn_stf import CSSRelabeler, SemanticTextonForestClassifier
from sklearn_stf.plot import SegmentationDisplay

image, names = immunohistochemistry(), ["gland", "stroma", "lumen"]
strokes = np.full(image.shape[:2], -1)
strokes[60:64, 20:140] = strokes[30:240, 190:194] = strokes[400:404, 60:140] = 0
strokes[20:260, 400:404] = strokes[325:470, 310:314] = 0
strokes[290:294, 140:340] = strokes[300:500, 200:204] = strokes[20:480, 480:484] = 1
strokes[310:420, 15:19] = strokes[350:354, 5:40] = strokes[140:180, 358:362] = 2
strokes[95:115, 325:329] = 2

model = CSSRelabeler(SemanticTextonForestClassifier(random_state=0))
model.fit([image], [strokes])
doubt = 1 - model.estimator_.predict_proba([image])[0].max(axis=-1)

figure, axes = plt.subplots(1, 3, figsize=(11, 3.5), layout="constrained")
colors = ["orangered", "royalblue", "gold"]
SegmentationDisplay.from_predictions(
    image, strokes, ax=axes[0], colors=colors, alpha=1, legend=False
)
SegmentationDisplay.from_estimator(
    model, image, class_names=names, ax=axes[1], colors=colors, alpha=0.4
)
axes[2].imshow(doubt, cmap="magma")
for ax, title in zip(axes, ["strokes", "prediction", "doubt"], strict=True):
    ax.set(title=title, xticks=[], yticks=[])
plt.show()
