"""Time every public call beside what a user would write instead.

Inputs are rendered, and vary one at a time from 24 RGB images of 320x240. DATA is a
folder for the files that this writes. A peer is timed on at most eight images or one
megapixel, and its time is scaled to the input. A ratio above 1 is in our favour.
"""

import subprocess
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import joblib
import numpy as np
from _common import N_JOBS, FeaturePeer, in_threads, measure, run_parts, show, timed
from PIL import Image
from skimage.feature import hog
from skimage.segmentation import felzenszwalb
from skimage.transform import integral_image
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import jaccard_score
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier

import sklearn_stf as stf
from sklearn_stf import io, metrics
from sklearn_stf.datasets import make_scenes


@cache
def scenes() -> Any:
    return make_scenes(24, shape=(240, 320), random_state=7)


def inputs(folder: Path) -> dict[str, list]:
    images = list(scenes().data)
    paths = [folder / f"{i}.jpg" for i in range(len(images))]
    for path, image in zip(paths, images, strict=True):
        Image.fromarray(image).save(path, quality=90)
    return {
        "one 64x64": [images[0][100:164, 100:164].copy()],
        "one 320x240": images[:1],
        "500 arrays": (images * 21)[:500],
        "24 paths": paths,
        "12 megapixels": [np.tile(images[0], (13, 13, 1))[:3000, :4000].copy()],
    }


def best_time(function: Callable, *args: Any) -> float:
    seconds = timed(function, *args)[1]
    return seconds if seconds > 0.5 else timed(function, *args, repeat=3)[1]


def read(X: list) -> list:
    return [np.asarray(Image.open(x)) if isinstance(x, Path) else x for x in X]


def count_pixels(X: list) -> int:
    return sum(x.shape[0] * x.shape[1] for x in read(X))


def compare(model: Any, call: str, X: list, peer: Callable | None, *y: Any) -> dict:
    """Time a method with one thread and with two, and its peer with two."""
    seconds = []
    for n_jobs in 1, N_JOBS:
        keys = [key for key in model.get_params() if key.endswith("n_jobs")]
        method = getattr(model.set_params(**dict.fromkeys(keys, n_jobs)), call)

        def run(method: Callable = method, n_jobs: int = n_jobs) -> Any:
            result = method(X, *y)
            if not isinstance(result, io.ImageSequence):
                return result
            each = map if n_jobs == 1 else in_threads
            return list(each(lambda i: result[i].shape, range(len(X))))

        first = measure(run)
        seconds.append(first["s"] if first["s"] > 0.5 else best_time(run))
    row = {
        "ns a pixel": 1e9 * seconds[1] / count_pixels(X),
        "2 threads": seconds[0] / seconds[1],
        "peak MB": 1000 * max(first["GB beyond data"], 0),
    }
    if peer is not None and call == "fit":
        row["ratio"] = best_time(lambda: peer(read(X), *y)) / seconds[1]
    elif peer is not None:
        few = [x if isinstance(x, Path) else x[:1000, :1000] for x in X[:8]]
        scale = count_pixels(X) / count_pixels(few)
        row["ratio"] = scale * best_time(lambda: peer(read(few))) / seconds[1]
    return row


def segmenters(folder: Path) -> None:
    X, y, peer = list(scenes().data), list(scenes().target), FeaturePeer(100_000)
    forest, cases = stf.SemanticTextonForestClassifier(random_state=0), inputs(folder)
    rows = {("forest", "fit", "24 arrays"): compare(forest, "fit", X, peer.fit, y)}
    model = stf.CSSRelabeler(FrozenEstimator(forest)).fit(X)
    for case, images in cases.items():
        rows["relabeler", "predict", case] = compare(
            model, "predict", images, peer.predict
        )
    for name, each in ("forest", forest), ("relabeler", model):
        for call, *labels in (
            ("predict",),
            ("predict_proba",),
            ("transform",),
            ("score", y),
        ):
            rows[name, call, "24 arrays"] = compare(
                each, call, X, peer.predict, *labels
            )
    others = {
        "patches": stf.PixelClassifier(max_samples=20_000, random_state=0),
        "superpixels": stf.SurfaceLayoutClassifier(random_state=0),
    }
    for name, other in others.items():  # their time is a foreign estimator's
        rows[name, "fit", "8 arrays"] = compare(other, "fit", X[:8], None, y[:8])
        rows[name, "predict", "4 arrays"] = compare(other, "predict", X[:4], None)
    show(rows)


def channels_and_classes(folder: Path) -> None:
    X, y = scenes().data[:12, ::2, ::2], scenes().target[:12, ::2, ::2]
    stripes = np.arange(y.shape[1])[:, None] * 17 // y.shape[1]
    cases = {
        "1 channel": (X[..., 0], y),
        "30 channels": (np.concatenate([X // k for k in range(1, 11)], axis=-1), y),
        "2 classes": (X, y % 2),
        "21 classes": (X, (y * 17 + stripes) % 21),
        "150 classes": (X, (y * 17 + stripes) % 150),
    }
    rows = {}
    for case, (images, labels) in cases.items():
        model = stf.CSSRelabeler(stf.SemanticTextonForestClassifier(random_state=0))
        peer = FeaturePeer(30_000)
        rows[case, "fit"] = compare(model, "fit", list(images), peer.fit, list(labels))
        rows[case, "predict"] = compare(model, "predict", list(images), peer.predict)
    show(rows)


def numpy_pairs(image: np.ndarray) -> np.ndarray:
    sums = integral_image(image.astype(np.float32)[..., 0])
    y, x = np.random.default_rng(0).integers(np.c_[[*sums.shape]] - 8, size=(2, 2000))
    boxes = sums[y + 8, x + 8] - sums[y, x + 8] - sums[y + 8, x] + sums[y, x]
    return boxes[::2] - boxes[1::2]


def hogs(images: list) -> np.ndarray:
    small = [
        np.asarray(Image.fromarray(x).convert("L").resize((128, 96))) for x in images
    ]
    return np.array(in_threads(hog, small))


def transformers(folder: Path) -> None:
    X, y = list(scenes().data), list(scenes().target)
    pairs: dict[str, tuple[Any, Callable]] = {
        "geometry": (
            stf.GeometricContextTransformer(),
            lambda X: in_threads(felzenszwalb, X),
        ),
        "pixel pairs": (
            stf.RandomPixelPairFeatures(),
            lambda X: in_threads(numpy_pairs, X),
        ),
        "texton bag": (
            stf.BagOfSemanticTextons(),
            lambda X: in_threads(lambda x: hog(x, channel_axis=-1), X),
        ),
    }
    rows = {}
    for name, (model, peer) in pairs.items():
        rows[name, "fit", "24 arrays"] = compare(model, "fit", X, None, y)
        for case, images in inputs(folder).items():
            rows[name, "transform", case] = compare(model, "transform", images, peer)
    show(rows)


def locations(folder: Path) -> None:
    rows = {}
    for n in 10, 2000:
        X = list(make_scenes(n, shape=(48, 64), random_state=8).data)
        model, peer = (
            stf.LocationForestClassifier(random_state=0),
            KNeighborsClassifier(1),
        )
        rows[n, "fit"] = compare(
            model, "fit", X, lambda X, y, peer=peer: peer.fit(hogs(X), y), np.arange(n)
        )
        for call, queries, *y in (
            ("predict", X[:1]),
            ("predict_proba", X[:8]),
            ("score", X[:8], range(8)),
        ):
            rows[n, f"{call}, {len(queries)}"] = compare(
                model, call, queries, lambda X, peer=peer: peer.predict(hogs(X)), *y
            )
    show(rows)


def functions(folder: Path) -> None:
    X, y = scenes().data, scenes().target
    guess, photo, mask = (
        np.roll(y, 3, axis=1),
        inputs(folder)["24 paths"][0],
        folder / "y.png",
    )
    Image.fromarray(y[0].astype(np.uint8)).save(mask)
    model = stf.SemanticTextonForestClassifier(32, n_jobs=N_JOBS).fit(X[:8], y[:8])
    bags = np.random.default_rng(0).random((200, 2000))
    grid = {"radius": [4, 16], "max_depth": [6, 10]}
    calls: dict[str, tuple[Callable, Callable | None]] = {
        "pixel_accuracy": (
            lambda: metrics.pixel_accuracy(y, guess),
            lambda: (y == guess)[y >= 0].mean(),
        ),
        "mean_iou": (
            lambda: metrics.mean_iou(y, guess),
            lambda: jaccard_score(y.ravel(), guess.ravel(), average="macro"),
        ),
        "intersection kernel": (
            lambda: metrics.histogram_intersection_kernel(bags),
            lambda: [np.minimum(bag, bags).sum(axis=1) for bag in bags],
        ),
        "read_image": (lambda: io.read_image(photo), lambda: read([photo])),
        "read_labels": (lambda: io.read_labels(mask), lambda: read([mask])),
        "save_model": (
            lambda: io.save_model(model, folder / "m.stf"),
            lambda: joblib.dump(model, folder / "m.z", compress=3),
        ),
        "load_model": (
            lambda: io.load_model(folder / "m.stf"),
            lambda: joblib.load(folder / "m.z"),
        ),
        "GridSearchCV, 9 fits": (
            lambda: GridSearchCV(model, grid, cv=2).fit(X[:8], y[:8]),
            None,
        ),
    }
    rows = {}
    for name, (ours, peer) in calls.items():
        seconds = best_time(ours)
        rows[name] = {
            "ms": 1000 * seconds,
            "ratio": best_time(peer) / seconds if peer else None,
        }
    show(rows, 2)


STARTUP = """
import time, numpy, sklearn.ensemble
start = time.perf_counter()
import sklearn_stf
imported = time.perf_counter()
sklearn_stf.GeometricContextTransformer().fit([numpy.zeros((8, 8, 3), "u1")])
print(f"import {imported - start:.2f} s, model {time.perf_counter() - imported:.2f} s")
"""


def startup(folder: Path) -> None:
    subprocess.run([sys.executable, "-c", STARTUP], check=True)


if __name__ == "__main__":
    run_parts(
        __doc__,
        segmenters,
        channels_and_classes,
        transformers,
        locations,
        functions,
        startup,
    )
