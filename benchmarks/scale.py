"""Measure time and peak memory on large inputs, each in a process of its own.

DATA holds camvid/<split>/images and labels. Large inputs are made from its frames,
and from science/alloy and science/neurons, laid out as instruments.py says.
Memory is read from /proc, so this runs on Linux.
"""

import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from _common import N_JOBS, load, measure, run_parts, show
from PIL import Image
from sklearn.pipeline import make_pipeline

from sklearn_stf import (
    CSSRelabeler,
    GeometricContextTransformer,
    LocationForestClassifier,
    SemanticTextonForestClassifier,
    predict_lazily,
)
from sklearn_stf.io import ImageSequence, read_image, read_labels, write_labels


def measure_apart(function: Callable, *args: Any) -> dict[str, float]:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(measure, function, *args).result()


def default_model() -> CSSRelabeler:
    return CSSRelabeler(SemanticTextonForestClassifier(n_jobs=N_JOBS, random_state=0))


def mosaic(images: list, height: int, width: int) -> np.ndarray:
    rows, cols = -(height // -images[0].shape[0]), -(width // -images[0].shape[1])
    picks = np.arange(rows * cols).reshape(rows, cols) % len(images)
    return np.vstack([np.hstack([images[i] for i in row]) for row in picks])[
        :height, :width
    ]


def large_image(data: Path) -> None:
    images, labels = load(data / "camvid/train", every=12)
    model = default_model().set_params(estimator__scale="pixel").fit(images, labels)
    shapes = {"5 megapixels": (1826, 2739), "50 megapixels": (5774, 8660)}
    show(
        {
            k: measure_apart(model.predict, [mosaic(images, *s)])
            for k, s in shapes.items()
        },
        2,
    )


def large_volume(data: Path) -> None:
    """Mirror a volume into cubes, taking its voxels as cubic: the widest halo."""
    volume = read_image(data / "science/neurons/volume.tif")
    labels = read_labels(data / "science/neurons/labels.tif")

    def cube(values: np.ndarray, side: int) -> np.ndarray:
        more = [(0, max(side - n, 0)) for n in values.shape]
        return np.pad(values[:side, :side, :side], more, "symmetric")

    rows = {}
    for n_stages in 1, 2:
        model = default_model().set_params(estimator__n_stages=n_stages)
        model.set_params(estimator__spacing=(1, 1, 1))
        model.fit([cube(volume, 128)], [cube(labels, 128)])
        for side in 128, 256, 512:
            row = measure_apart(model.predict, [cube(volume, side)])
            rows[n_stages, side] = row | {"ns a voxel": 1e9 * row["s"] / side**3}
    show(rows, 2)


def many_paths(data: Path) -> None:
    images, labels = (
        sorted((data / "camvid/train" / f).iterdir()) for f in ("images", "labels")
    )
    model = default_model().set_params(estimator__ignore_label=255)
    show(
        {
            f"{n * len(images)} paths": measure_apart(model.fit, images * n, labels * n)
            for n in (1, 10)
        },
        2,
    )


def large_files(data: Path) -> None:
    """Fit a location Pipeline on ten 12-megapixel files, each listed many times."""
    model = make_pipeline(
        GeometricContextTransformer(n_jobs=N_JOBS),
        LocationForestClassifier(n_jobs=N_JOBS),
    )
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder) / f"{i}.jpg" for i in range(10)]
        for path, image in zip(paths, load(data / "camvid/train", 30)[0], strict=False):
            Image.fromarray(image).resize((4000, 3000)).save(path)
        show(
            {
                f"{10 * n} files": measure_apart(model.fit, paths * n, range(10 * n))
                for n in (10, 100)
            },
            2,
        )


def mix_two(maps: list, seed: int) -> np.ndarray:
    rng = np.random.default_rng(seed)
    chosen = rng.integers(len(maps), size=2)
    return np.mean([np.roll(maps[i], rng.integers(40), axis=1) for i in chosen], axis=0)


def many_places(data: Path) -> None:
    """Fit the most places there can be, each a mixture of two frames' maps."""
    context = GeometricContextTransformer(gradients=True, stride=12)
    maps = list(context.fit_transform(load(data / "camvid/train", every=3)[0]))
    X = ImageSequence(places := range(2**16), partial(mix_two, maps))
    show({"fit": measure_apart(LocationForestClassifier().fit, X, places)}, 2)


def store_mosaic(path: Path, tile: np.ndarray, side: int) -> Path:
    """Fill a square zarr array with copies of a tile, which is its chunk."""
    stored = zarr.create_array(path, shape=(side, side), dtype="u1", chunks=tile.shape)
    row = np.tile(tile, (1, side // len(tile) + 1))[:, :side]
    for top in range(0, side, len(tile)):
        stored[top : top + len(tile)] = row[: side - top]
    return path


def label_file(model: CSSRelabeler, source: Path, target: Path) -> None:
    write_labels(target, predict_lazily(model, source))


def out_of_core(data: Path) -> None:
    """Scribble on 2.5 gigapixels in zarr, and label others from disk to disk."""
    images, _ = load(data / "science/alloy/train")
    strokes = read_labels(min((data / "science/alloy/scribbles").iterdir()), void=255)
    tile, side = mosaic(images, 1024, 1024), 50_000
    model = default_model().set_params(estimator__n_jobs=None)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        drawn = zarr.create_array(
            folder / "y.zarr",
            shape=(side, side),
            dtype="i1",
            chunks=tile.shape,
            fill_value=-1,
        )
        for at in range(0, side - len(tile), 12 * len(tile)):  # on the first image
            drawn[at : at + len(strokes), at : at + len(strokes)] = strokes
        training = [store_mosaic(folder / "X.zarr", tile, side)], [drawn]
        rows = {"fit": measure_apart(model.fit, *training)}
        model.fit(*training)
        for side in 10_000, 31_623:
            source = store_mosaic(folder / f"{side}.zarr", tile, side)
            rows[f"{side**2 / 1e6:.0f} megapixels"] = measure_apart(
                label_file, model, source, folder / "labels.tif"
            )
    show(rows, 2)


if __name__ == "__main__":
    run_parts(
        __doc__,
        large_image,
        large_volume,
        many_paths,
        large_files,
        many_places,
        out_of_core,
    )
