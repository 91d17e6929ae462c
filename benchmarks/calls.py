"""Time every public call beside what a user would write instead.

Inputs are rendered, and no default was tuned on them. DATA is a folder for the files
that this writes. Ratios are with two threads for both, and above 1 in our favour. A
slow peer predicts at most eight images or one megapixel, and its time is scaled up. So
is that of describing the images of a larger fit, but not that of its classifier.
"""

import subprocess
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import joblib
import numpy as np
from _common import N_JOBS, measure, run_parts, show, timed
from _peers import (
    FeaturePeer,
    FreeClassifier,
    HogPeer,
    PairPeer,
    PatchPeer,
    SuperpixelPeer,
    VoxelPeer,
)
from PIL import Image
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import (
    f1_score,
    jaccard_score,
    recall_score,
    top_k_accuracy_score,
)
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier

import sklearn_stf as stf
from sklearn_stf import io, metrics
from sklearn_stf._utils._parallel import thread_map
from sklearn_stf.datasets import make_scenes


class Case(NamedTuple):
    X: list
    y: Any


@cache
def scenes() -> Case:
    found = make_scenes(24, shape=(240, 320), random_state=7)
    return Case(list(found.data), list(found.target))


@cache
def cases(folder: Path) -> dict[str, Case]:
    X, y = scenes()
    paths = [folder / f"{i}.jpg" for i in range(len(X))]
    for path, image in zip(paths, X, strict=True):
        Image.fromarray(image).save(path, quality=90)

    def one(change: Callable[[np.ndarray], np.ndarray]) -> Case:
        return Case([change(X[0]).copy()], [change(y[0]).copy()])

    return {
        "one 64x64": one(lambda a: a[::3, ::5][:64]),
        "one 320x240": one(lambda a: a),
        "24 paths": Case(paths, y),
        "500 arrays": Case((X * 21)[:500], (y * 21)[:500]),
        "12 megapixels": one(lambda a: np.tile(a.T, (13, 13)).T[:3000, :4000]),
    }


def own_time(function: Callable, *args: Any) -> float:
    """Time a call, but for what a wrapped classifier takes."""
    FreeClassifier.seconds.clear()
    return timed(function, *args)[1] - sum(FreeClassifier.seconds)


def best_time(function: Callable, *args: Any) -> float:
    """Repeat a call for about a second."""
    seconds = own_time(function, *args)
    repeats = range(min(int(1 / seconds), 30))
    return min([seconds, *(own_time(function, *args) for _ in repeats)])


def read(X: list) -> list:
    return [np.asarray(Image.open(x)) if isinstance(x, Path) else x for x in X]


def count_pixels(X: list) -> int:
    return sum(x.shape[0] * x.shape[1] for x in read(X))


def cut(arrays: list, n: int) -> list:
    return [a if isinstance(a, Path) else a[:1000, :1000] for a in arrays[:n]]


def compare(model: Any, call: str, case: Case, peer: Any) -> dict:
    """Time a method with one thread and with two, and its peer with two."""
    X, y = case

    def run() -> Any:
        result = getattr(model, call)(*(case if call in ("fit", "score") else [X]))
        if isinstance(result, io.ImageSequence):  # computed only when it is read
            return thread_map(lambda i: result[i].shape, range(len(X)), n_jobs)
        return result

    seconds = {}
    for n_jobs in 1, N_JOBS:
        keys = [key for key in model.get_params() if key.endswith("n_jobs")]
        model.set_params(**dict.fromkeys(keys, n_jobs))
        FreeClassifier.seconds.clear()
        first = measure(run)
        once = first["s"] - sum(FreeClassifier.seconds)
        seconds[n_jobs] = once if once > 1 else best_time(run)
    row = {
        "ms": 1e3 * seconds[N_JOBS],
        "ns a pixel": 1e9 * seconds[N_JOBS] / count_pixels(X),
        "2 threads": seconds[1] / seconds[N_JOBS],
        "peak MB": 1000 * max(first["GB beyond data"], 0),
    }
    if peer is None:
        return row
    if call != "fit":
        few = X if isinstance(peer, PairPeer) else cut(X, 8)
        theirs = best_time(lambda: peer.predict(read(few)))
        theirs *= count_pixels(X) / count_pixels(few)
    elif isinstance(peer, HogPeer):
        theirs = best_time(lambda: peer.fit(read(X), y))
    else:
        few = cut(X, 24)
        theirs = best_time(lambda: peer.fit(read(few), cut(y, 24)))
        if (more := count_pixels(X) / count_pixels(few) - 1) > 0:
            theirs += more * best_time(lambda: peer.describe_all(few))
    return row | {"ratio": theirs / seconds[N_JOBS]}


def sweep(
    model: Any, calls: str, peer: Any, inputs: dict[str, Case]
) -> Iterator[tuple[tuple, dict]]:
    for call in calls.split():
        for name, case in inputs.items():
            yield (call, name), compare(model, call, case, peer)


def new_forest() -> stf.SemanticTextonForestClassifier:
    return stf.SemanticTextonForestClassifier(random_state=0, n_jobs=N_JOBS)


def forest(folder: Path) -> None:
    model, peer = new_forest(), FeaturePeer(100_000)
    (image,), (labels,) = cases(folder)["one 320x240"]
    strokes = np.full_like(labels, -1)
    strokes[10::40], strokes[:, 10::60] = labels[10::40], labels[:, 10::60]
    scribbles = {"scribbles": Case([image], [strokes])}
    rows = dict(sweep(model, "fit predict", peer, scribbles))
    rows |= sweep(model, "fit", peer, cases(folder))
    model.fit(*scenes()), peer.fit(*scenes())
    rows |= sweep(model, "predict predict_proba transform score", peer, cases(folder))
    show(rows)


def relabeler(folder: Path) -> None:
    """Time the forest and the relabelling together. Its fit is the forest's."""
    model = stf.CSSRelabeler(FrozenEstimator(new_forest().fit(*scenes())))
    model.fit(scenes().X)
    peer = FeaturePeer(100_000).fit(*scenes())
    calls = "predict predict_proba transform score"
    show(dict(sweep(model, calls, peer, cases(folder))))


def channels_and_classes(folder: Path) -> None:
    X, y = (np.array(arrays[:12])[:, ::2, ::2] for arrays in scenes())
    stripes = np.arange(y.shape[1])[:, None] * 25 // y.shape[1]
    inputs = {
        "1 channel": (X[..., 0], y),
        "30 channels": (np.concatenate([X // k for k in range(1, 11)], axis=-1), y),
        "2 classes": (X, y % 2),
        "21 classes": (X, (y * 25 + stripes) % 21),
        "150 classes": (X, (y * 25 + stripes) % 150),
    }
    rows = {}
    for name, (images, labels) in inputs.items():
        model, peer = stf.CSSRelabeler(new_forest()), FeaturePeer(100_000)
        case = {name: Case(list(images), list(labels))}
        rows |= sweep(model, "fit predict", peer, case)
    show(rows)


def wrappers(folder: Path) -> None:
    """Time the segmenters that wrap a classifier, leaving out its own time."""
    inputs = {name: case for name, case in cases(folder).items() if "500" not in name}
    for model, peer in (
        (stf.PixelClassifier(FreeClassifier()), PatchPeer(100_000)),
        (stf.SurfaceLayoutClassifier(FreeClassifier()), SuperpixelPeer()),
    ):
        print(type(model).__name__)
        show(dict(sweep(model, "fit predict predict_proba score", peer, inputs)))


def transformers(folder: Path) -> None:
    for model, peer in (
        (stf.GeometricContextTransformer(), FeaturePeer(100_000)),
        (stf.RandomPixelPairFeatures(), PairPeer(with_opencv=False)),
        (stf.RandomPixelPairFeatures(), PairPeer(with_opencv=True)),
        (stf.BagOfSemanticTextons(), HogPeer()),
    ):
        rows = dict(sweep(model, "fit", None, {"24 arrays": scenes()}))
        if not isinstance(peer, HogPeer):
            peer.fit(*scenes())
        print(type(model).__name__)
        show(rows | dict(sweep(model, "transform", peer, cases(folder))), 2)


def locations(folder: Path) -> None:
    warnings.filterwarnings("ignore", "The number of unique classes")
    rows = {}
    for n in 10, 2000:
        X = list(make_scenes(n, shape=(48, 64), random_state=8).data)
        model = stf.LocationForestClassifier(random_state=0)
        trees = RandomForestClassifier(max_depth=12, n_jobs=N_JOBS)
        for name, classifier in ("forest", trees), ("1-NN", KNeighborsClassifier(1)):
            peer = HogPeer(classifier, (128, 128))
            if n == 10 or name == "1-NN":  # that forest's leaves would take gigabytes
                case = Case(X, range(n))
                rows[n, "fit", f"peer: {name}"] = compare(model, "fit", case, peer)
        queries = {k: Case(X, [0] * len(X)) for k, (X, _) in cases(folder).items()}
        for key, row in sweep(model, "predict predict_proba score", peer, queries):
            rows[n, *key] = row
    show(rows)


def volumes(folder: Path) -> None:
    """Stack a scene's shifted copies, which makes its regions lean through them."""
    (image,), (labels,) = cases(folder)["one 320x240"]
    X, y = (
        np.array([np.roll(a, z, axis=1) for z in range(24)])[:, ::2, ::2]
        for a in (image[..., 1], labels)
    )
    model, peer, rows = stf.CSSRelabeler(new_forest()), VoxelPeer(), {}
    for call, args in ("fit", ([X], [y])), ("predict", ([X],)):
        ours, theirs = (best_time(getattr(each, call), *args) for each in (model, peer))
        rows[call] = {"ms": 1000 * ours, "ratio": theirs / ours}
    show(rows)


def routes(folder: Path) -> None:
    """The peer describes each photo by HOG, and finds or adds a nearest neighbour."""
    warnings.filterwarnings("ignore", "The number of unique classes")
    X = list(make_scenes(201, shape=(48, 64), random_state=8).data)
    new, known, places = [X.pop()], X, np.arange(200)
    forest = stf.LocationForestClassifier(random_state=0, n_jobs=N_JOBS)
    tracker = stf.RouteTracker(forest).fit(known)
    position = stf.PositionRegressor(forest).fit(known, places)
    forest.fit(known, places)
    peer, queries = HogPeer(KNeighborsClassifier(1), (128, 128)), scenes().X
    peer.fit(known, places)
    table = list(map(peer.describe, known))
    calls = {
        "RouteTracker.predict": partial(tracker.predict, queries),
        "PositionRegressor.predict": partial(position.predict, queries),
        "score_samples": partial(forest.score_samples, queries),
    }
    pairs = {k: (ours, partial(peer.predict, queries)) for k, ours in calls.items()}
    pairs["partial_fit"] = (
        partial(forest.partial_fit, new, [200]),
        lambda: peer.model.fit([*table, peer.describe(new[0])], range(201)),
    )
    show_pairs(pairs)


def show_pairs(calls: Mapping[str, tuple[Callable, Callable]]) -> None:
    rows = {}
    for name, (ours, theirs) in calls.items():
        seconds = best_time(ours)
        rows[name] = {"ms": 1000 * seconds, "ratio": best_time(theirs) / seconds}
    show(rows, 2)


def functions(folder: Path) -> None:
    X, y = map(np.array, scenes())
    guess, mask = np.roll(y, 3, axis=1), folder / "y.png"
    flat, wide = (y.ravel(), guess.ravel()), (y.astype(int), guess.astype(int))
    photo = cases(folder)["24 paths"].X[0]
    Image.fromarray(y[0].astype(np.uint8)).save(mask)
    model = new_forest().fit(X[:8], y[:8])
    rng = np.random.default_rng(0)
    bags, ranks = rng.random((200, 2000)), rng.random((500, 2000))
    truth, labels = np.arange(500), np.arange(2000)
    grid = {"radius": [4, 16], "max_depth": [6, 10]}
    peer = FeaturePeer(100_000)

    tiled = new_forest().set_params(scale="pixel").fit(X[:8], y[:8])
    pixel_peer, large = FeaturePeer(100_000).fit(X[:8], y[:8]), np.hstack(X[:8])

    def search_by_hand() -> None:
        for half in [slice(0, 4), slice(4, 8)] * 4:
            peer.fit(X[half], y[half]).predict(X[half])
        peer.fit(X[:8], y[:8])

    calls: dict[str, tuple[Callable, Callable]] = {
        "pixel_accuracy": (
            lambda: metrics.pixel_accuracy(y, guess),
            lambda: (y == guess)[y >= 0].mean(),
        ),
        "pixel_accuracy, int64": (
            lambda: metrics.pixel_accuracy(*wide),
            lambda: np.equal(*wide)[wide[0] >= 0].mean(),
        ),
        "mean_class_accuracy": (
            lambda: metrics.mean_class_accuracy(y, guess),
            lambda: recall_score(*flat, average="macro"),
        ),
        "mean_iou": (
            lambda: metrics.mean_iou(y, guess),
            lambda: jaccard_score(*flat, average="macro"),
        ),
        "f_measure": (
            lambda: metrics.f_measure(y, guess),
            lambda: f1_score(*flat, average="macro"),
        ),
        "segmentation_report": (
            lambda: metrics.segmentation_report(y, guess),
            lambda: f1_score(*flat, average=None),
        ),
        "recall_at_k": (
            lambda: metrics.recall_at_k(truth, ranks, k=5, labels=labels),
            lambda: top_k_accuracy_score(truth, ranks, k=5, labels=labels),
        ),
        "intersection kernel": (
            lambda: metrics.histogram_intersection_kernel(bags),
            lambda: [np.minimum(bag, bags).sum(axis=1) for bag in bags],
        ),
        "read_image": (lambda: io.read_image(photo), lambda: read([photo])),
        "read_labels": (lambda: io.read_labels(mask), lambda: read([mask])),
        "write_labels": (
            lambda: io.write_labels(folder / "out.png", y[0]),
            lambda: Image.fromarray(y[0].astype(np.uint8)).save(folder / "out.png"),
        ),
        "predict_lazily": (
            lambda: stf.predict_lazily(tiled, large).compute(),
            lambda: pixel_peer.predict([large]),
        ),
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
            search_by_hand,
        ),
    }
    show_pairs(calls)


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
        forest,
        relabeler,
        channels_and_classes,
        wrappers,
        transformers,
        locations,
        routes,
        volumes,
        functions,
        startup,
    )
