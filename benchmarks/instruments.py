"""Measure the default segmenter on microscope and satellite images, with one thread.

    python benchmarks/instruments.py DATA [--parts cases mosaic strokes volume]

DATA holds, with 255 for unlabelled pixels in every PNG:

- alloy/, retina/ and histology/, each with train/ and val/ (images/ and labels/), and
  scribbles/*.png on the first training image;
- neurons/ with volume.tif, labels.tif, and scribbles/*.png on slice 4;
- indian_pines/ with image.tif, labels.png and points/*.png;
- landsat/ with the North Carolina sample data: lsat7_2000_*.tif, strata.tif and
  landsat96_labelled_pixels.tif.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import pandas as pd
import tifffile
from _common import load, run_parts, show, timed
from _peers import IlastikPeer, PixelPeer, VoxelPeer
from threadpoolctl import threadpool_limits

from sklearn_stf import CSSRelabeler, SemanticTextonForestClassifier
from sklearn_stf.io import read_image, read_labels


class Task(NamedTuple):
    images: list
    labels: list
    test_images: list
    truth: list

    def score(self, predicted: list) -> float:
        """Return the mean IoU of the classes in the truth, learned or not."""
        true, found = (
            np.hstack([m.ravel() for m in ms]) for ms in (self.truth, predicted)
        )
        table = pd.crosstab(true[true >= 0], found[true >= 0])
        right = table.reindex(columns=table.index, fill_value=0).to_numpy().diagonal()
        union = (
            table.sum(axis=1) + table.sum().reindex(table.index, fill_value=0) - right
        )
        return 100 * (right / union).mean()


def default_model() -> CSSRelabeler:
    return CSSRelabeler(SemanticTextonForestClassifier(random_state=0))


def drawings(folder: Path) -> list[np.ndarray]:
    return [read_labels(path, void=255) for path in sorted(folder.glob("*.png"))]


def scribbled(images: list, truth: list, draws: list) -> list[Task]:
    """Learn from strokes on the first image; test on its rest and on the others."""
    return [
        Task(images[:1], [s], images, [np.where(s < 0, truth[0], -1), *truth[1:]])
        for s in draws
    ]


def read_landsat(folder: Path) -> list[Task]:
    def read(name: str) -> np.ndarray:
        values = tifffile.imread(folder / f"{name}.tif").astype(np.float32)
        return np.where(values < 0, np.nan, values)  # every code for a gap is negative

    scene = np.dstack([read(f"lsat7_2000_{band}0") for band in "123457"])
    maps = np.array([read("strata"), read("landsat96_labelled_pixels")])
    maps[:, np.isnan(scene).any(axis=-1)] = np.nan
    truth, polygons = np.nan_to_num(maps, nan=-1).astype(np.int16)
    return scribbled([scene], [truth], [polygons])


def read_cases(data: Path) -> Iterator[tuple[str, list[Task]]]:
    for name in "alloy", "retina", "histology":
        task = Task(*load(data / name / "train"), *load(data / name / "val"))
        yield f"{name}, dense", [task]
        images = [task.images[0], *task.test_images[:2]]
        truth = [task.labels[0], *task.truth[:2]]
        strokes = drawings(data / name / "scribbles")
        yield f"{name}, scribbles", scribbled(images, truth, strokes)

    slices = list(tifffile.imread(data / "neurons/volume.tif"))
    truth = list(tifffile.imread(data / "neurons/labels.tif").astype(np.int16))
    yield "neurons, dense", [Task(slices[1:9], truth[1:9], slices[13:18], truth[13:18])]
    chosen = [[each[k] for k in (4, 13, 17)] for each in (slices, truth)]
    yield "neurons, scribbles", scribbled(*chosen, drawings(data / "neurons/scribbles"))

    (alloy, *_), (phases, *_) = load(data / "alloy/train")
    bands = np.dstack([slices[0], slices[7], alloy, slices[14]])
    strokes = drawings(data / "alloy/scribbles")
    yield "alloy among bands", scribbled([bands], [phases], strokes)

    cube = read_image(data / "indian_pines/image.tif")
    crops = read_labels(data / "indian_pines/labels.png", void=255)
    yield (
        "Indian Pines",
        scribbled([cube], [crops], drawings(data / "indian_pines/points")),
    )
    yield "Landsat", read_landsat(data / "landsat")


def measure(task: Task) -> dict[str, float]:
    row, times = {}, {}
    models = {"ours": default_model(), "skimage": PixelPeer(), "ilastik": IlastikPeer()}
    for name, model in models.items():
        fit = timed(model.fit, task.images, task.labels)[1]
        predicted, predict = timed(model.predict, task.test_images)
        row[name], times[name] = task.score(predicted), np.array([fit, predict])
    for peer in "skimage", "ilastik":
        row[f"fit x {peer}"], row[f"predict x {peer}"] = times[peer] / times["ours"]
    forest = models["ours"].estimator_
    return {"forest": task.score(forest.predict(task.test_images))} | row


def cases(data: Path) -> None:
    rows = {
        name: pd.DataFrame(map(measure, tasks)).mean()
        for name, tasks in read_cases(data)
    }
    table = pd.DataFrame(rows).T
    ratios = table.filter(like=" x ")
    show(
        rows
        | {"mean": table.mean().to_dict() | np.exp(np.log(ratios).mean()).to_dict()}
    )


def mosaic(data: Path) -> None:
    """Learn from tiles, and score validation images whole and tile by tile."""

    def cut(maps: list) -> list:
        corners = 128 * np.indices((4, 4)).reshape(2, -1).T
        return [m[y : y + 128, x : x + 128] for m in maps for y, x in corners]

    rows = {}
    for name in "alloy", "histology":
        whole = Task(*load(data / name / "train"), *load(data / name / "val"))
        tiles = Task(*map(cut, whole))
        model = default_model().fit(tiles.images, tiles.labels)
        tasks = {"tiles": tiles, "mosaic": whole}
        rows[name] = {
            k: t.score(model.predict(t.test_images)) for k, t in tasks.items()
        }
    show(rows)


def strokes(data: Path) -> None:
    """Time a fit and a prediction of one image, beside a peer that has its features."""
    rows = {}
    for name, (task, *_) in read_cases(data):
        if "scribbles" not in name:
            continue
        peer = PixelPeer()
        table = peer.features(task.images[0])

        def ours(task: Task = task) -> None:
            default_model().fit(task.images, task.labels).predict(task.images)

        def theirs(task: Task = task, table: np.ndarray = table) -> None:
            PixelPeer().learn([table], task.labels).model.predict(table)

        own, other = (1000 * timed(each, repeat=5)[1] for each in (ours, theirs))
        rows[name] = {"ours ms": own, "skimage ms": other, "ratio": other / own}
    show(rows)


def volume(data: Path) -> None:
    """Learn from eight slices, predict nine others, and score their middle five."""
    slices = read_image(data / "neurons/volume.tif")
    truth, rows = read_labels(data / "neurons/labels.tif"), {}
    for end, order in ("first", 1), ("last", -1):
        X, y = slices[::order], truth[::order].astype(np.int16)
        task = Task([X[1:9]], [y[1:9]], [X[11:]], [y[13:18]])
        runs = [("scikit-image", VoxelPeer(), task)]
        for seed in range(5):
            flat, deep = (default_model() for _ in range(2))
            flat.set_params(estimator__random_state=seed)
            deep.set_params(
                estimator__random_state=seed, estimator__spacing=(50, 4.6, 4.6)
            )
            runs += [("by slice", flat, Task(*(each[0] for each in task)))]
            runs += [("volume", deep, task)]
        for name, model, own in runs:
            fit = timed(model.fit, own.images, own.labels)[1]
            found, predict = timed(model.predict, own.test_images)
            score = task.score([np.reshape([*found], X[11:].shape)[2:7]])
            rows.setdefault((end, name), []).append([score, fit, predict])
    columns = "IoU", "fit s", "predict s"
    show(
        {k: dict(zip(columns, np.mean(v, 0), strict=True)) for k, v in rows.items()}, 2
    )


if __name__ == "__main__":
    cv2.setNumThreads(1)
    with threadpool_limits(1):
        run_parts(__doc__, cases, mosaic, strokes, volume)
