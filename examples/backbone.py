"""
A pretrained network under the trees
====================================

What does a backbone add, when there are few labelled images? Run::

    python -m pip install ".[backbone,plot]" && python examples/backbone.py

It downloads DINOv2-small (88 MB) once, and saves ``backbone.png``. The gallery does
not run it. The first two panels look like this:

.. image:: /_static/backbone.jpg
   :alt: A rendered street, labelled by the trees alone and with a network's features.
"""

# sphinx_gallery_thumbnail_path = "_static/backbone.jpg"

import matplotlib.pyplot as plt

from sklearn_stf import CSSRelabeler, PretrainedFeatures, SemanticTextonForestClassifier
from sklearn_stf.datasets import make_scenes
from sklearn_stf.metrics import mean_iou
from sklearn_stf.plot import SegmentationDisplay

scenes = make_scenes(24, shape=(240, 320), random_state=0)
images, truth = scenes.data[16:], scenes.target[16:]
figure, axes = plt.subplots(1, 3, figsize=(13, 4), layout="constrained")

for ax, backbone in zip(axes, [None, "facebook/dinov2-small"], strict=False):
    forest = SemanticTextonForestClassifier(backbone=backbone, random_state=0)
    model = CSSRelabeler(forest).fit(scenes.data[:16], scenes.target[:16])
    SegmentationDisplay.from_estimator(model, images[0], ax=ax, legend=False)
    score = mean_iou(truth, model.predict(images))
    ax.set_title(f"{backbone or 'Trees alone'}: mean IoU {score:.0%}")

# %%
# The network's own maps are coarse. Their first three components, as colours, show
# little more than the road and what stands beside it.

maps = PretrainedFeatures(n_components=3).fit(scenes.data[:16]).transform(images[:1])
axes[2].imshow((maps[0] / 4 + 0.5).clip(0, 1))
axes[2].set_title("PretrainedFeatures")
axes[2].set_axis_off()
figure.savefig("backbone.png")
