"""Measure place recognition: accuracy, unknown places, routes and speed.

    python benchmarks/places.py DATA [--parts accuracy rejection ...]

DATA holds places/months/<place>/month_NN.jpg, a folder in places/ for each pass in
PAIRS, photos with GPS tags in places/lund, and for speed camvid/train/images.
"""

import argparse
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import compress, cycle
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from _common import milliseconds
from _peers import HogPeer
from PIL import Image
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import normalize

from sklearn_stf import (
    GeometricContextTransformer,
    LocationForestClassifier,
    PositionRegressor,
    PretrainedFeatures,
    RouteTracker,
    make_map_union,
)
from sklearn_stf.datasets import load_place_folder, make_scenes
from sklearn_stf.io import read_gps, read_image

# The reference pass, the query pass, the size to work at, and the tolerance in frames.
PAIRS = {
    "gardens_point": ("day_left", "day_right", (320, 180), 2),
    "nordland": ("summer", "winter", (320, 180), 2),
    "corridor": ("reference", "query", None, 2),
    "essex": ("reference", "query", None, 0),
}

THRESHOLD = 0.25  # of score_samples, which the user guide suggests

# Takes one reference per place and the queries; returns scores (n_queries, n_places).
Matcher = Callable[[list, list], np.ndarray]


@dataclass
class Protocol:
    """Visits that each show all places, in one order."""

    photos: list[list[np.ndarray]]  # by visit and place
    n_references: int  # the first visits, each of which is trained on in turn
    tolerance: int  # neighbouring places that count as right

    def splits(self, data: list) -> Iterator[tuple[list, list]]:
        for visit in range(self.n_references):
            others = data[:visit] + data[visit + 1 :]
            yield data[visit], [each for other in others for each in other]


def read(paths: list[Path], size: tuple[int, int] | None = None) -> list[np.ndarray]:
    photos = [Image.fromarray(read_image(path)) for path in sorted(paths)]
    return [np.asarray(p.resize(size or p.size, Image.BILINEAR)) for p in photos]


def load_protocols(root: Path) -> dict[str, Protocol]:
    months = [read(list(root.glob(f"months/*/month_{m:02}.jpg"))) for m in range(1, 13)]
    protocols = {"months": Protocol(months, 12, 0)}
    for name, (*passes, size, tolerance) in PAIRS.items():
        photos = [read(list((root / name / p).glob("*.jpg")), size) for p in passes]
        protocols[name] = Protocol(photos, 1, tolerance)
    return protocols


def grey(photo: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(photo, cv2.COLOR_RGB2GRAY)


def unit(vector: np.ndarray) -> np.ndarray:
    return (vector / np.linalg.norm(vector)).astype(np.float32).ravel()


def describe_hog(photo: np.ndarray) -> np.ndarray:
    return unit(HogPeer(size=(128, 128)).describe(photo))


def describe_im2gps(photo: np.ndarray) -> np.ndarray:
    tiny = cv2.resize(photo, (16, 16), interpolation=cv2.INTER_AREA)
    lab = cv2.cvtColor(photo, cv2.COLOR_RGB2Lab)
    colours = cv2.calcHist([lab], [0, 1, 2], None, [4, 14, 14], [0, 256] * 3)
    return np.concatenate(
        [unit(tiny - tiny.mean()), unit(colours), describe_hog(photo)]
    )


def nearest(references: list, queries: list) -> np.ndarray:
    """Return cosines about the references' mean, which do better than plain ones."""
    mean = np.mean(references, axis=0)
    return normalize(queries - mean) @ normalize(references - mean).T


def voting(forest: LocationForestClassifier, measure: Callable) -> Matcher:
    def match(references: list, queries: list) -> np.ndarray:
        forest.fit(references, np.arange(len(references)))
        if measure is rejection:
            return forest.score_samples(queries)[:, None]
        return forest.predict_proba(queries)

    return match


def accuracy(protocol: Protocol, data: list, match: Matcher) -> float:
    """Return the share of queries answered within the tolerance."""
    answers = np.array(
        [match(*split).argmax(axis=1) for split in protocol.splits(data)]
    )
    truth = np.arange(answers.shape[1]) % len(data[0])
    return np.mean(np.abs(answers - truth) <= protocol.tolerance)


def rejection(protocol: Protocol, data: list, match: Matcher) -> float:
    """Train on five of ten stretches; return the ROC AUC of the top score for them."""
    n_places = len(data[0])
    is_known = np.arange(n_places) * 10 // n_places % 2 == 0
    gaps = np.abs(np.arange(n_places)[:, None] - np.flatnonzero(is_known)).min(axis=1)
    is_clear = is_known | (gaps > protocol.tolerance)
    areas = []
    for references, queries in protocol.splits(data):
        top = match([*compress(references, is_known)], queries).max(axis=1)
        top = top.reshape(-1, n_places)
        truth = np.tile(is_known[is_clear], len(top))
        areas.append(roc_auc_score(truth, top[:, is_clear].ravel()))
    return np.mean(areas)


def report_quality(
    root: Path, measures: list[Callable], n_jobs: int, seed: int
) -> None:
    transformer = GeometricContextTransformer(gradients=True, n_jobs=n_jobs)
    forest = partial(voting, LocationForestClassifier(n_jobs=n_jobs, random_state=seed))
    classic = partial(voting, LocationForestClassifier.classic(random_state=seed))
    results = {}
    for name, protocol in load_protocols(root / "places").items():
        maps = [list(transformer.fit_transform(visit)) for visit in protocol.photos]
        seven = [[each[..., :7] for each in visit] for visit in maps]
        hogs = [list(map(describe_hog, visit)) for visit in protocol.photos]
        methods = {
            "forest, maps and gradients": (maps, forest),
            "forest, seven maps": (seven, forest),
            "classic forest, seven maps": (seven, classic),
            "HOG nearest neighbour": (hogs, lambda measure: nearest),
        }
        results[name] = {
            (measure.__name__, method): 100 * measure(protocol, data, matcher(measure))
            for measure in measures
            for method, (data, matcher) in methods.items()
        }
    print(pd.DataFrame(results).round(1).to_string())


def report_backbone(root: Path, n_jobs: int, seed: int) -> None:
    """Add a network's features to the maps. It needs the extra ``backbone``."""
    locator = make_pipeline(
        make_map_union(
            GeometricContextTransformer(gradients=True, n_jobs=n_jobs),
            PretrainedFeatures(n_jobs=n_jobs),
        ),
        LocationForestClassifier(n_jobs=n_jobs, random_state=seed),
    )
    for name, protocol in load_protocols(root / "places").items():
        share = accuracy(protocol, protocol.photos, voting(locator, accuracy))
        print(f"{name}: {100 * share:.1f}", flush=True)


def report_threshold(root: Path, n_jobs: int, seed: int) -> None:
    """Score the months, half of whose places are known, among few places and many."""
    protocols = load_protocols(root / "places")
    january, *later = protocols.pop("months").photos
    others = [photo for each in protocols.values() for photo in each.photos[0]]
    noise = np.random.default_rng(seed).integers(256, size=(8, *january[0].shape))
    blanks = [*np.uint8([0 * noise[0], 0 * noise[0] + 255, *noise])]
    locator = make_pipeline(
        GeometricContextTransformer(gradients=True, n_jobs=n_jobs),
        LocationForestClassifier(n_jobs=n_jobs, random_state=seed),
    )
    results = {}
    for references in january[::2] + others[::200], january[::2] + others:
        locator.fit(references, range(n := len(references)))
        scores = np.array([locator.score_samples(month) for month in later])
        results[f"{n} places"] = {
            "known, % accepted": 100 * np.mean(scores[:, ::2] > THRESHOLD),
            "unknown, % accepted": 100 * np.mean(scores[:, 1::2] > THRESHOLD),
            "known, least score": scores[:, ::2].min(),
            "blank or noise, top score": locator.score_samples(blanks).max(),
            "their top probability, over 1/n": n * locator.predict_proba(blanks).max(),
        }
    print(pd.DataFrame(results).round(3).to_string())


def pair_maps(root: Path, n_jobs: int, names: list[str]) -> Iterator[tuple]:
    """Yield a set's name, the maps of its references and queries, and its tolerance."""
    transformer = GeometricContextTransformer(gradients=True, n_jobs=n_jobs)
    protocols = load_protocols(root / "places")
    for name in names:
        passes = protocols[name].photos
        maps = [list(transformer.fit_transform(visit)) for visit in passes]
        yield name, *maps, protocols[name].tolerance


def report_tracking(root: Path, n_jobs: int, seed: int) -> None:
    """Replay each query pass at other paces, and in stretches of 20 frames."""
    forest = LocationForestClassifier(n_jobs=n_jobs, random_state=seed)
    results = {}
    routes = ["gardens_point", "nordland", "corridor"]
    for name, references, queries, tolerance in pair_maps(root, n_jobs, routes):
        tracker = RouteTracker(forest).fit(references)
        frames = np.arange(len(queries))
        starts = np.random.default_rng(seed).integers(len(frames) - 20, size=(41, 1))
        orders = {
            "same pace": frames,
            "stops": frames.repeat(np.where(frames % 40 == 20, 20, 1)),
            "half the pace": frames.repeat(2),
            "twice the pace": frames[::2],
            "jumps": (starts + np.arange(20)).ravel(),
        }
        hits = {
            case: abs(tracker.predict([queries[i] for i in order]) - order) <= tolerance
            for case, order in orders.items()
        }
        jumps = hits.pop("jumps").reshape(-1, 20)[1:]
        hits["within five frames of a jump"] = jumps[:, :5].any(axis=1)
        hits["alone"] = abs(tracker.estimator_.predict(queries) - frames) <= tolerance
        results[name] = {case: 100 * each.mean() for case, each in hits.items()}

        places, some = tracker.track(cycle(queries)), queries[:50]
        results[name]["time of a frame, in % of a lone query"] = 100 * np.median(
            [
                milliseconds(lambda _, places=places: next(places), some)
                / milliseconds(tracker.estimator_.predict, [[each] for each in some])
                for _ in range(5)
            ]
        )
    print(pd.DataFrame(results).round(1).to_string())


def report_position(root: Path, n_jobs: int, seed: int) -> None:
    """Fit on every other photo of a street, and place the rest."""
    paths = load_place_folder(root / "places/lund").filenames
    degrees = np.array([read_gps(path) for path in paths])
    metres_a_degree = 111_195 * np.array([1, np.cos(np.radians(degrees[0, 0]))])
    model = PositionRegressor(
        make_pipeline(
            GeometricContextTransformer(gradients=True, n_jobs=n_jobs),
            LocationForestClassifier(n_jobs=n_jobs, random_state=seed),
        )
    ).fit(paths[::2], degrees[::2])
    answers = {
        "PositionRegressor": model.predict(paths[1::2]),
        "likeliest reference": model.positions_[model.estimator_.predict(paths[1::2])],
    }
    errors = {
        name: np.linalg.norm((answer - degrees[1::2]) * metres_a_degree, axis=1)
        for name, answer in answers.items()
    }
    print(pd.DataFrame(errors).agg(["median", "mean", "max"]).round(1).to_string())


def report_growth(root: Path, n_jobs: int, seed: int) -> None:
    """Add the last two thirds of each set's places, and then single ones to 2,000."""
    forest = LocationForestClassifier(n_jobs=n_jobs, random_state=seed)
    for name, references, queries, tolerance in pair_maps(root, n_jobs, [*PAIRS]):
        places, n = np.arange(len(references)), len(references) // 3
        forest.fit(references[:n], places[:n]).partial_fit(references[n:], places[n:])
        share = np.mean(abs(forest.predict(queries) - places) <= tolerance)
        print(f"{name}, grown from a third: {100 * share:.1f}")
    X = make_scenes(2050, shape=(48, 64), random_state=seed).data
    refit = milliseconds(lambda n: forest.fit(X[:n], range(n)), [2000])
    one = milliseconds(lambda i: forest.partial_fit(X[[i]], [i]), range(2000, 2050))
    print(f"Adding a place to 2,000: {one:.1f} ms. A refit: {refit:.0f} ms.")


def report_speed(root: Path, n_jobs: int, seed: int) -> None:
    """Time one query among 32 classes of 11 photos at 640 x 425, as in the paper."""
    cv2.setNumThreads(n_jobs)
    photos = read(list(root.glob("camvid/train/images/*.jpg")), (640, 425))
    references, queries = np.stack(photos[:352]), np.stack(photos[352:])
    ours = {}
    for params in {}, {"gradients": True}, {"gradients": True, "stride": 4}:
        locator = make_pipeline(
            GeometricContextTransformer(**params, n_jobs=n_jobs),
            LocationForestClassifier(n_jobs=n_jobs, random_state=seed),
        ).fit(references, np.arange(352) // 11)
        ours[f"ours, from the photo {params}"] = locator.predict, queries[:, None]
        maps = locator[0].transform(queries)[:, None]
        ours[f"ours, on maps {params}"] = locator[1].predict, maps

    sift, brute_force = cv2.SIFT_create(), cv2.BFMatcher()

    def keypoints(photo: np.ndarray) -> np.ndarray:
        return sift.detectAndCompute(grey(photo), None)[1]

    known = [keypoints(photo) for photo in references]
    flann = cv2.FlannBasedMatcher({"algorithm": 1, "trees": 4}, {"checks": 32})
    flann.add(known)
    flann.train()
    gists = np.array([describe_im2gps(photo) for photo in references])

    def match_each(photo: np.ndarray) -> int:
        found = keypoints(photo)
        pairs = (brute_force.knnMatch(found, other, k=2) for other in known)
        return np.argmax(
            [sum(a.distance < 0.8 * b.distance for a, b in p) for p in pairs]
        )

    def match_index(photo: np.ndarray) -> int:
        return np.bincount([m.imgIdx for m in flann.match(keypoints(photo))]).argmax()

    calls = {
        "SIFT against each photo": (match_each, queries[:1]),
        "SIFT with one FLANN index": (match_index, queries),
        "IM2GPS-style": (
            lambda p: (gists @ describe_im2gps(p)).argmax(),
            queries,
        ),
        **ours,
    }
    # A machine's speed drifts, so each round times all methods.
    rounds = pd.DataFrame(
        [{name: milliseconds(*call) for name, call in calls.items()} for _ in range(5)]
    )
    ratios = rounds.rdiv(rounds.iloc[:, 0], axis=0)
    table = pd.DataFrame(
        {
            "ms": rounds.median(),
            "times faster than SIFT": ratios.median(),
            "least": ratios.min(),
            "most": ratios.max(),
        }
    )
    print(table.round(1).to_string())


if __name__ == "__main__":
    parts = [
        "accuracy",
        "rejection",
        "backbone",
        "threshold",
        "tracking",
        "position",
        "growth",
        "speed",
    ]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--n-jobs", type=int, default=1)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    if measures := [m for m in (accuracy, rejection) if m.__name__ in args.parts]:
        report_quality(args.data, measures, args.n_jobs, args.seed)
    if "backbone" in args.parts:
        report_backbone(args.data, args.n_jobs, args.seed)
    if "threshold" in args.parts:
        report_threshold(args.data, args.n_jobs, args.seed)
    if "tracking" in args.parts:
        report_tracking(args.data, args.n_jobs, args.seed)
    if "position" in args.parts:
        report_position(args.data, args.n_jobs, args.seed)
    if "growth" in args.parts:
        report_growth(args.data, args.n_jobs, args.seed)
    if "speed" in args.parts:
        report_speed(args.data, args.n_jobs, args.seed)
