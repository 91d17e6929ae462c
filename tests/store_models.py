"""Store a small model of every savable estimator, with its inputs and outputs.

    python tests/store_models.py tests/stored/vN

Run it once for each format version, with the release that wrote that version installed.
It needs the extra backbone.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from skimage.data import astronaut, coffee, rocket
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline
from volumes import balls_and_rods

import sklearn_stf as stf
from sklearn_stf.datasets import make_scenes
from sklearn_stf.io import save_model

METHODS = "predict", "predict_proba", "transform", "apply"
MAX_VALUES = 12_000  # of one output; a larger one is kept at every few values


def forest(**params):
    small = {"n_estimators": 8, "max_depth": 5, "max_samples": 4000, "random_state": 0}
    return stf.SemanticTextonForestClassifier(**small | params)


def locator(**params):
    return stf.LocationForestClassifier(60, random_state=0, **params)


def with_gaps(image):
    image = image.astype(np.float32)
    image[5:14, 8:20] = image[::9, ::11] = np.nan
    return image


def cases():
    """Yield a name, a fitted model and the input to try it on."""
    scenes = make_scenes(15, n_places=4, shape=(40, 56), random_state=0)
    X, places = scenes.data[:12], scenes.places[:12]
    y = np.array([1000, 7, 7, 7, 7, 7, 3])[scenes.surfaces[:12]]
    first, second = scenes.data[12:14]
    rgb = [first, second[:33, :45], with_gaps(second / 255)]
    mosaic = np.tile(first, (7, 5, 1))  # large enough for the prior to sample it
    mosaic_with_gap = (mosaic / 255).astype(np.float32)
    mosaic_with_gap[60:180, 60:180] = np.nan

    yield "rgb", (plain := forest().fit(X, y)), [*rgb, mosaic, mosaic_with_gap]
    yield "float_radius", forest(radius=0.3, stride=3).fit(X, y), [*rgb, mosaic]
    averaged = forest(learning_rate=None, n_stages=3, stride=8, patch_size=300)
    yield "averaged", averaged.fit(X, y), rgb
    classic = stf.SemanticTextonForestClassifier.classic(max_depth=5, random_state=0)
    yield "classic", stf.CSSRelabeler.classic(classic, reach=12).fit(X, y), rgb
    yield "relabelled", stf.CSSRelabeler(forest(stride=2)).fit(X, y), [*rgb, mosaic]
    twice = stf.CSSRelabeler(stf.CSSRelabeler(FrozenEstimator(plain)), patch_size=3)
    yield "relabelled_twice", twice.fit(X), rgb

    grey = scenes.data[..., 1].astype(np.uint16) * 9 + 300
    scribbles = np.where(np.arange(40)[:, None] % 6 == 0, y[0], 0)
    model = stf.CSSRelabeler(forest(ignore_label=0), reach=10)
    yield "grey_scribbles", model.fit(grey[:1], [scribbles]), [grey[0], grey[12]]

    mix = np.random.default_rng(0).normal(size=(3, 9))
    bands = (scenes.data @ mix).round().astype(np.float32)
    model = stf.CSSRelabeler(forest(image_prior=True), patch_size=4)
    yield "many_bands", model.fit(bands[:3], y[:3]), [with_gaps(bands[12])]

    table = pd.DataFrame(X[0].reshape(-1, 3)[::7] / 3, columns=["r", "g", "b"])
    names = y[0].ravel()[::7].astype(str)
    yield "table", stf.CSSRelabeler(forest()).fit(table, names), table

    yield "bag", stf.BagOfSemanticTextons(forest(stride=2)).fit(X, places), rgb
    yield "frozen_bag", stf.BagOfSemanticTextons(FrozenEstimator(plain)).fit(X), rgb
    pairs = stf.RandomPixelPairFeatures(32, random_state=0)
    yield "pairs", pairs.set_output(transform="pandas").fit(X), [*rgb, mosaic]
    yield "places", locator().fit(X, places.astype(str)), [*rgb, mosaic]
    model = stf.LocationForestClassifier.classic(radius=3, random_state=0)
    yield "classic_places", model.fit(X, places), rgb

    model = stf.PixelClassifier(
        locator(), patch_size=5, max_samples=300, random_state=0
    )
    yield "patches", model.fit(X, y), [image[:16, :24] for image in rgb]
    model = stf.SurfaceLayoutClassifier(forest(), n_segments=(5, 20), random_state=0)
    large = with_gaps(np.tile(first, (9, 7, 1)) / 255)
    yield "superpixels", model.fit(X, y), [*rgb, large]

    stacked = stf.CSSRelabeler(make_pipeline(forest(), "passthrough", forest()))
    yield "stacked", stacked.fit(X, y), rgb
    own = stf.GeometricContextTransformer(FrozenEstimator(plain), gradients=True)
    yield "own_geometry", own.set_params(stride=3).fit(X), rgb
    photos = [rocket()[::4, ::4], coffee()[::4, ::4] // 2, astronaut()[::6, ::6, 1]]
    model = make_pipeline(stf.GeometricContextTransformer(gradients=True), locator())
    yield "geometry_places", model.fit(X, places), [*rgb, *photos]

    framed = stf.CSSRelabeler(forest(scale="frame")).fit(X, y)
    yield "framed", framed, [*rgb, mosaic]
    volume, labels = balls_and_rods(0, (14, 24, 36))
    volumes = [balls_and_rods(1, (5, 24, 24))[0], with_gaps(volume / 255)]
    model = stf.CSSRelabeler(forest(spacing=(2, 1, 1.5)))
    yield "volume", model.fit([volume], [labels]), volumes
    model = forest(learning_rate=None, radius=4)
    yield "averaged_volume", model.fit([volume], [labels]), volumes
    grown = locator().fit(X[:3], places[:3]).partial_fit(X[3:], places[3:])
    yield "grown_places", grown, rgb
    yield "route", stf.RouteTracker(locator()).fit(X), [*X[2:7]]
    yield "position", stf.PositionRegressor(locator()).fit(X, 10.0 * places), rgb
    union = stf.make_map_union("passthrough", FrozenEstimator(plain))
    yield "union", make_pipeline(union, forest()).fit(X, y), rgb

    # In 32 bits, whose results differ least between processors.
    network = stf.PretrainedFeatures(layer=(1, 3), precision="float32", n_components=4)
    yield "backbone", forest(backbone=network).fit(X, y), [*rgb, mosaic]
    averaged = forest(backbone=network, learning_rate=None)
    yield "backbone_averaged", averaged.fit(X, y), rgb
    yield "backbone_bands", network.fit(bands[:3]), [with_gaps(bands[12])]


def outputs(model, X):
    """Return what each method gives for each image, also at a Pipeline's first step."""
    owners = {"": model} | ({"first ": model[0]} if hasattr(model, "steps") else {})
    found = {}
    for prefix, owner in owners.items():
        for method in filter(lambda name: hasattr(owner, name), METHODS):
            result = getattr(owner, method)(X)
            is_ragged = isinstance(X, list) and np.ndim(result) == 1
            for i, values in enumerate(result if is_ragged else [result]):
                values = np.asarray(values)
                values = values.astype(str) if values.dtype == object else values
                if values.size > MAX_VALUES:
                    values = values.ravel()[:: values.size // MAX_VALUES * 6 + 1]
                found[f"{prefix}{method} {i}"] = values
        if hasattr(owner, "describe_splits"):
            splits = owner.describe_splits()
            found[f"{prefix}splits"] = splits.select_dtypes("number").to_numpy()
            found[f"{prefix}planes"] = splits.channel_a.to_numpy().astype(str)
    return found


def read_input(arrays):
    if "columns" in arrays:
        return pd.DataFrame(arrays["table"], columns=arrays["columns"].tolist())
    return [arrays[name] for name in arrays if name.startswith("image")]


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir()  # fails if it exists: stored models are never made again
    for name, model, X in cases():
        if isinstance(X, pd.DataFrame):
            given = {"table": X.to_numpy(), "columns": X.columns.to_numpy().astype(str)}
        else:
            given = {f"image {i}": image for i, image in enumerate(X)}
        save_model(model, folder / f"{name}.stf")
        np.savez_compressed(folder / f"{name}.npz", **given, **outputs(model, X))
