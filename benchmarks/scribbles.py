"""Measure learning from a few scribbles on grey images with small structures.

DATA holds user_files/nuclei/img2d.tif and its instance mask, mask2d.tif. The other
cases are drawn here. Both methods get the same scribbles, and are scored on pixels
that have none.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from _common import N_JOBS, run_parts, scores, show, timed
from _peers import FeaturePeer
from scipy.ndimage import distance_transform_edt, gaussian_filter, map_coordinates
from scipy.spatial import KDTree
from skimage.draw import line
from skimage.segmentation import find_boundaries

from sklearn_stf import CSSRelabeler, SemanticTextonForestClassifier
from sklearn_stf.io import read_image

SIDE = 320
N_REPEATS = 3


def smooth_noise(rng: np.random.Generator, sigma: float | tuple) -> np.ndarray:
    noise = gaussian_filter(rng.normal(size=(SIDE, SIDE)), sigma)
    return noise / noise.std()


def photograph(
    signal: np.ndarray, noise: float, rng: np.random.Generator
) -> np.ndarray:
    """Blur, light unevenly, add noise, and store in 12 bits."""
    lit = gaussian_filter(signal, 0.7) * (1 + 0.1 * smooth_noise(rng, 60))
    return np.clip(2000 * (lit + rng.normal(0, noise, lit.shape)), 0, 4095).astype("u2")


def fibres(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Bright curves two or three pixels wide, among blobs that are as bright."""
    field = smooth_noise(rng, 14)
    mask = np.abs(field) < 1.25 * np.hypot(*np.gradient(field))
    blobs = smooth_noise(rng, 4) > 1.6
    return photograph(0.5 + 0.3 * (mask | blobs), 0.1, rng), mask.astype(int)


def membranes(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Dark borders two pixels wide, between cells that hold dark organelles."""
    at = np.indices((SIDE, SIDE)) + [3 * smooth_noise(rng, 10) for _ in range(2)]
    cells = KDTree(rng.uniform(0, SIDE, (50, 2))).query(at.transpose(1, 2, 0))[1]
    labels = np.where(find_boundaries(cells), 1, 2 * (smooth_noise(rng, 5) > 1.5))
    signal = np.choose(labels, [rng.uniform(0.8, 1.1, 50)[cells], 0.45, 0.55])
    return photograph(signal + 0.06 * smooth_noise(rng, 1.5), 0.08, rng), labels


def fields(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Three kinds of land cover that differ in texture, crossed by thin roads."""
    at = np.indices((SIDE, SIDE)).transpose(1, 2, 0)
    labels = KDTree(rng.uniform(0, SIDE, (24, 2))).query(at)[1] % 3
    for _ in range(5):
        y, x = line(0, rng.integers(SIDE - 1), SIDE - 1, rng.integers(SIDE - 1))
        labels[y, x] = labels[y, x + 1] = 3
        labels = labels.T.copy()
    covers = [
        0.7 + 0.12 * smooth_noise(rng, 1.2),
        0.75 + 0.08 * smooth_noise(rng, (0.7, 5)),
    ]
    signal = np.choose(labels, [*covers, 0.7 + 0.05 * smooth_noise(rng, 8), 1.05])
    return photograph(signal, 0.04, rng), labels


def scribble(truth: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw twelve strokes inside each class, clear of its borders if it is thick."""
    labels = np.full(truth.shape, -1)
    turns = np.array([0, 0.4, -0.4, 0.8, -0.8, 1.3, -1.3])
    for label in np.unique(truth):
        depth = distance_transform_edt(truth == label)
        allowed = depth >= min(4, np.median(depth[depth > 0]))
        for at in rng.choice(np.argwhere(allowed), 12).astype(float):
            heading = rng.uniform(0, 2 * np.pi)
            for _ in range(40):
                labels[tuple(np.rint(at).astype(int))] = label
                ahead = at[:, None] + [np.sin(heading + turns), np.cos(heading + turns)]
                inside = map_coordinates(allowed, ahead, order=0)
                if not inside.any():
                    break
                at, heading = (
                    ahead[:, inside.argmax()],
                    heading + turns[inside.argmax()],
                )
    return labels


def cases(data: Path, rng: np.random.Generator) -> Iterator[tuple[str, tuple, tuple]]:
    """Yield an image to scribble on, and another of its kind, each with its truth."""
    folder = data / "user_files/nuclei"
    image, mask = (
        read_image(folder / "img2d.tif"),
        read_image(folder / "mask2d.tif") > 0,
    )
    halves = zip(
        np.array_split(image, 2), np.array_split(mask.astype(int), 2), strict=True
    )
    yield "nuclei", *halves
    for draw in fibres, membranes, fields:
        yield draw.__name__, draw(rng), draw(rng)


def accuracy(data: Path) -> None:
    rows: dict[tuple, dict] = {}
    for seed in range(N_REPEATS):
        rng = np.random.default_rng(seed)
        for case, (image, truth), (other, other_truth) in cases(data, rng):
            labels = scribble(truth, rng)
            forest = SemanticTextonForestClassifier(n_jobs=N_JOBS, random_state=seed)
            models = {"scikit-image": FeaturePeer(), "ours": CSSRelabeler(forest)}
            for name, model in models.items():
                fit_time = timed(model.fit, [image], [labels])[1]
                (same, new), predict_time = timed(model.predict, [image, other])
                row = {
                    "IoU, same image": scores(
                        [np.where(labels < 0, truth, -1)], [same]
                    )["IoU"],
                    "IoU, new image": scores([other_truth], [new])["IoU"],
                    "pixel, new image": scores([other_truth], [new])["pixel"],
                    "fit ms": 1000 * fit_time,
                    "predict ms": 500 * predict_time,
                }
                total = rows.setdefault((case, name), dict.fromkeys(row, 0))
                for key, value in row.items():
                    total[key] += value / N_REPEATS
    show(rows)


if __name__ == "__main__":
    run_parts(__doc__, accuracy)
