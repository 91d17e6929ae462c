"""
An image larger than memory
===========================

How do I label a slide or a scene that does not fit? ``predict_lazily`` gives a Dask
array, of which only the chunks that you ask for are computed. Here the "slide" has ten
gigapixels, all copies of one photo. It needs the extra ``dask``.

The coins are from the Brooklyn Museum, and come with scikit-image.
"""

import dask.array as da
import matplotlib.pyplot as plt
import numpy as np
from skimage.data import coins

from sklearn_stf import SemanticTextonForestClassifier, predict_lazily
from sklearn_stf.plot import SegmentationDisplay

photo = coins()
strokes = np.full(photo.shape, -1)
strokes[6:10] = strokes[86:90] = strokes[228:232] = strokes[20:290, 8:12] = 0
strokes[20:290, 184:187] = strokes[158:161, :320] = 0
for y, x in [(54, 44), (43, 335), (124, 206), (186, 347), (261, 45), (260, 172)]:
    strokes[y - 2 : y + 2, x - 20 : x + 20] = 1
    strokes[y - 18 : y + 18, x - 2 : x + 2] = 1
forest = SemanticTextonForestClassifier(32, radius=8, random_state=0)
forest.fit([photo], [strokes])

chunk = np.tile(photo, (8, 6))
slide = da.tile(da.from_array(chunk, chunk.shape), (42, 44))
labels = predict_lazily(forest, slide)
print(labels)

# %%
# ``write_labels("labels.tif", labels)`` would stream all of it to disk. This computes
# the one chunk that holds a window.

window = np.s_[50_100:50_500, 70_100:70_900]
display = SegmentationDisplay.from_predictions(
    slide[window].compute(), labels[window].compute(), class_names=["cloth", "coin"]
)
display.figure_.set_size_inches(9, 4)
plt.show()
