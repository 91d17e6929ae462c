"""
Segment a photo from a few scribbles
====================================

Are a few strokes enough? Mark some pixels of each class, leave the rest at -1, and the
forest fills in the photo. These strokes are lines drawn by the code below; yours may
come from any paint program.

The photo is by danielbuechele (CC BY 2.0), and comes with scikit-learn.
"""

import matplotlib.pyplot as plt
import numpy as np
from PIL import Image, ImageDraw
from sklearn.datasets import load_sample_image

from sklearn_stf import CSSRelabeler, SemanticTextonForestClassifier
from sklearn_stf.plot import ProbabilityDisplay, SegmentationDisplay

photo = load_sample_image("china.jpg")
strokes = {  # each line is x, y, x, y...
    "sky": [(15, 150, 70, 30, 140, 20), (290, 60, 620, 20, 540, 130, 335, 175)],
    "tower": [(205, 50, 120, 125, 295, 125, 110, 200, 310, 250, 100, 290, 300, 370)],
    "lake": [(335, 215, 540, 215, 520, 262, 385, 275), (45, 285, 76, 228)],
    "trees": [
        (5, 190, 25, 240),
        (20, 335, 190, 400),
        (390, 400, 450, 325, 620, 400, 600, 145),
    ],
}
names, colors = list(strokes), ["skyblue", "orangered", "royalblue", "limegreen"]

canvas = Image.new("I", photo.shape[1::-1], -1)
for label, lines in enumerate(strokes.values()):
    for line in lines:
        ImageDraw.Draw(canvas).line(line, label, width=6)
scribbles = np.asarray(canvas)

# %%
# Estimators take collections, so a single photo goes in a list.

forest = SemanticTextonForestClassifier(48, random_state=0)
model = CSSRelabeler(forest).fit([photo], [scribbles])

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 3.4), layout="constrained")
SegmentationDisplay.from_predictions(
    photo, scribbles, ax=left, colors=colors, alpha=1, legend=False
)
SegmentationDisplay.from_estimator(
    model, photo, class_names=names, ax=right, colors=colors
)
left.set_title(f"{np.mean(scribbles >= 0):.0%} of the pixels are labelled")
right.set_title("prediction")
plt.show()

# %%
# The next stroke helps most where the forest is unsure.

ProbabilityDisplay.from_estimator(model.estimator_, photo, class_names=names)
plt.show()
