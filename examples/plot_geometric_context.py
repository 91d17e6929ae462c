"""
The layout of a photo
=====================

What is ground, what stands on it, and what is sky? The packaged model is ready to use.
Upright things are walls that face left, the camera or right; porous, like foliage; or
solid, like people. The :doc:`model card </model_card>` says how far to trust each.
A pagoda seen over treetops is hard for it: look for doubt in the paler maps.

The photo is by danielbuechele (CC BY 2.0), and comes with scikit-learn.
"""

import matplotlib.pyplot as plt
from sklearn.datasets import load_sample_image

from sklearn_stf import GeometricContextTransformer
from sklearn_stf.datasets import make_scenes
from sklearn_stf.plot import GeometricContextDisplay

photo = load_sample_image("china.jpg")
context = GeometricContextTransformer().fit([photo])
GeometricContextDisplay.from_estimator(context, photo)
plt.show()

# %%
# A wall is named for the way that it faces, not for where it stands. The model
# learned that from rendered streets like this one, and does best on them.

street = make_scenes(3, n_places=3, shape=(240, 320), random_state=7).data[2]
GeometricContextDisplay.from_estimator(context, street)
plt.show()
