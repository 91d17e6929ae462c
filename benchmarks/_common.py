"""What the segmentation benchmarks share: data, scores, clocks and the main peer."""

import argparse
import re
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from skimage.feature import multiscale_basic_features
from sklearn.ensemble import RandomForestClassifier

from sklearn_stf.datasets import load_segmentation_folder
from sklearn_stf.metrics import mean_class_accuracy, mean_iou, pixel_accuracy

N_JOBS = 2


def run_parts(doc: str | None, *parts: Callable[[Path], None]) -> None:
    """Run the parts named on the command line, or all, on the data folder."""
    by_name = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser(
        description=doc, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("--parts", nargs="+", choices=by_name, default=list(by_name))
    arguments = parser.parse_args()
    for name in arguments.parts:
        print(f"\n== {name} ==", flush=True)
        by_name[name](arguments.data)


def load(split: Path, every: int = 1) -> tuple[list, list]:
    """Read a split into memory, with void as -1."""
    bunch = load_segmentation_folder(split / "images", split / "labels", void=255)
    return list(bunch.data[::every]), list(bunch.target[::every])


def scores(truth: Any, predicted: Any) -> dict[str, float]:
    metrics = {"pixel": pixel_accuracy, "class": mean_class_accuracy, "IoU": mean_iou}
    return {name: 100 * metric(truth, predicted) for name, metric in metrics.items()}


def timed(
    function: Callable[..., Any], *args: Any, repeat: int = 1
) -> tuple[Any, float]:
    """Return a call's result, and its best time in seconds."""
    best = np.inf
    for _ in range(repeat):
        start = time.perf_counter()
        result = function(*args)
        best = min(best, time.perf_counter() - start)
    return result, best


def status_gb(field: str) -> float:
    status = Path("/proc/self/status").read_text()
    return int(re.findall(rf"{field}:\s+(\d+) kB", status)[0]) * 1024 / 1e9


def measure(function: Callable, *args: Any) -> dict[str, float]:
    """Time one call, and read its peak memory from Linux."""
    before = status_gb("VmRSS")
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    result, seconds = timed(function, *args)
    output = (
        sum(a.nbytes for a in result)
        if isinstance(result, np.ndarray) and result.dtype == object
        else 0
    )
    peak = status_gb("VmHWM")
    return {
        "s": seconds,
        "peak GB": peak,
        "GB beyond data": peak - before - output / 1e9,
    }


def in_threads(function: Callable[..., Any], *items: Iterable) -> list:
    """Give a peer both cores, by working on two images at a time."""
    with ThreadPoolExecutor(N_JOBS) as pool:
        return list(pool.map(function, *items))


def show(rows: dict[Any, dict], digits: int = 1) -> None:
    print(pd.DataFrame(rows).T.round(digits).to_string(na_rep=""), flush=True)


class FeaturePeer:
    """scikit-image's trainable segmentation, on at most ``n_pixels`` pixels."""

    def __init__(self, n_pixels: int = 300_000) -> None:
        self.n_pixels = n_pixels

    @staticmethod
    def features(image: np.ndarray) -> np.ndarray:
        table = multiscale_basic_features(
            image, channel_axis=-1 if image.ndim == 3 else None
        )
        return table.reshape(-1, table.shape[-1])

    def fit(self, images: list, labels: list) -> "FeaturePeer":
        share = self.n_pixels / sum((label >= 0).sum() for label in labels)

        def sample(image: np.ndarray, label: np.ndarray, seed: int) -> tuple:
            drawn = np.random.default_rng(seed).random(label.size) < share
            drawn &= label.ravel() >= 0
            return self.features(image)[drawn], label.ravel()[drawn]

        samples = in_threads(sample, images, labels, range(len(images)))
        self.forest = RandomForestClassifier(
            50, min_samples_leaf=5, max_samples=0.5, n_jobs=N_JOBS, random_state=0
        ).fit(*map(np.concatenate, zip(*samples, strict=True)))
        return self

    def predict(self, images: list) -> list:
        self.forest.n_jobs = 1 if len(images) > 1 else N_JOBS
        return in_threads(
            lambda x: self.forest.predict(self.features(x)).reshape(x.shape[:2]), images
        )
