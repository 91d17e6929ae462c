"""
Land cover from a multispectral scene
=====================================

How do I get from a GeoTIFF for each band, and a few training polygons, to a map of land
cover? This example first simulates such files: fields of four kinds in six noisy bands,
with a corner that has no data. It needs the extra ``geo``.
"""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

import matplotlib.pyplot as plt
import numpy as np
import rasterio
from scipy.spatial import KDTree
from shapely.geometry import Point, mapping

from sklearn_stf import CSSRelabeler, SemanticTextonForestClassifier
from sklearn_stf.io import read_image, read_labels, write_labels
from sklearn_stf.plot import SegmentationDisplay

rng, names = np.random.default_rng(0), ["water", "town", "crop", "forest"]
centres, pixels = rng.uniform(0, 300, (48, 2)), np.indices((300, 300))
truth = KDTree(centres).query(pixels.transpose(1, 2, 0), p=1)[1] % len(names)
spectra = rng.uniform(2000, 3000, (6, len(names)))
grid = {"crs": "EPSG:4326", "transform": rasterio.Affine(1e-4, 0, 8, 0, -1e-4, 47)}

temporary = TemporaryDirectory()
folder = Path(temporary.name)
for k, spectrum in enumerate(spectra):
    band = np.uint16(rng.normal(spectrum[truth], 350) * (pixels.sum(axis=0) > 70))
    profile = {"width": 300, "height": 300, "count": 1, "dtype": "uint16", "nodata": 0}
    with rasterio.open(folder / f"band_{k}.tif", "w", **profile, **grid) as file:
        file.write(band, 1)
features = []
for k, (y, x) in enumerate(centres[:20]):
    plot = Point(8 + x * 1e-4, 47 - y * 1e-4).buffer(5e-4)
    properties = {"cover": names[k % len(names)]}
    features.append(
        {"type": "Feature", "properties": properties, "geometry": mapping(plot)}
    )
collection = {"type": "FeatureCollection", "features": features}
(folder / "polygons.geojson").write_text(json.dumps(collection))

# %%
# With your own files, start here.

bands = sorted(folder.glob("band_*.tif"))
scene = np.dstack([read_image(band) for band in bands])
labels = read_labels(
    folder / "polygons.geojson", like=bands[0], column="cover", target_names=names
)
model = CSSRelabeler(SemanticTextonForestClassifier(random_state=0))
(cover,) = model.fit([scene], [labels]).predict([scene])
write_labels(folder / "cover.tif", cover, like=bands[0])

# %%
# The corner stays unlabelled, and is no-data in the GeoTIFF.

figure, (left, right) = plt.subplots(1, 2, figsize=(9, 4), layout="constrained")
style = {"colors": ["royalblue", "orangered", "gold", "seagreen"], "alpha": 0.9}
SegmentationDisplay.from_predictions(
    scene[..., :3], labels, ax=left, legend=False, **style
)
SegmentationDisplay.from_predictions(
    scene, folder / "cover.tif", class_names=names, ax=right, **style
)
left.set_title("three of the bands, and the polygons")
right.set_title(f"{np.mean((cover == truth)[cover >= 0]):.0%} right")
temporary.cleanup()
plt.show()
