"""
Train on your own folder
========================

How do I get from files to a saved model? This example first writes a folder like the
one that a labelling tool exports: JPEG photos, and PNG masks with a colour for each
class and black where nothing is labelled.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import matplotlib.pyplot as plt
import numpy as np
from PIL import Image
from sklearn.model_selection import train_test_split

from sklearn_stf import CSSRelabeler, SemanticTextonForestClassifier
from sklearn_stf.datasets import load_segmentation_folder, make_scenes
from sklearn_stf.io import load_model, save_model
from sklearn_stf.plot import PixelConfusionMatrixDisplay, SegmentationDisplay

scenes = make_scenes(60, random_state=1)
names = scenes.target_names
palette = np.random.default_rng(0).integers(1, 256, (len(names), 3), dtype=np.uint8)

temporary = TemporaryDirectory()
root = Path(temporary.name)
(root / "photos").mkdir()
(root / "masks").mkdir()
for i, (photo, labels) in enumerate(zip(scenes.data, scenes.target, strict=True)):
    mask = palette[labels]
    mask[-8:] = 0
    Image.fromarray(photo).save(root / f"photos/street{i:02}.jpg", quality=95)
    Image.fromarray(mask).save(root / f"masks/street{i:02}_mask.png")

# %%
# With your own files, start here. The loader pairs them by name, and reads each only
# when it is needed.

folder = load_segmentation_folder(
    root / "photos", root / "masks", palette=palette, void=(0, 0, 0)
)
X_train, X_test, y_train, y_test = train_test_split(
    folder.data, folder.target, random_state=0
)
forest = SemanticTextonForestClassifier(64, max_samples=30_000, random_state=0)
save_model(CSSRelabeler(forest).fit(X_train, y_train), root / "streets.stf")

# %%
# Later, or elsewhere, load the model and see which classes it confuses.

model = load_model(root / "streets.stf")
figure, axes = plt.subplot_mosaic(
    "ac;bc", figsize=(10, 4.8), width_ratios=[1, 1.6], layout="constrained"
)
SegmentationDisplay.from_predictions(X_test[3], y_test[3], ax=axes["a"], legend=False)
SegmentationDisplay.from_estimator(model, X_test[3], class_names=names, ax=axes["b"])
PixelConfusionMatrixDisplay.from_estimator(
    model, X_test, y_test, class_names=names, ax=axes["c"]
)
axes["a"].set_title("mask")
axes["b"].set_title("prediction")
temporary.cleanup()
plt.show()
