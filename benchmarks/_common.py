"""What the segmentation benchmarks share: data, scores and clocks."""

import argparse
import re
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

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


def milliseconds(function: Callable, items: Iterable) -> float:
    """Return the median time of one item."""
    return 1000 * np.median([timed(function, item)[1] for item in items])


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


def in_threads(function: Callable[..., Any], *items: Sequence) -> list:
    """Give a peer both cores, by working on two images at a time."""
    if len(items[0]) == 1:
        return list(map(function, *items, strict=True))
    with ThreadPoolExecutor(N_JOBS) as pool:
        return list(pool.map(function, *items))


def show(rows: dict[Any, dict], digits: int = 1) -> None:
    print(pd.DataFrame(rows).T.round(digits).to_string(na_rep=""), flush=True)
