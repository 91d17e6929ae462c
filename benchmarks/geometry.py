"""Measure the packaged geometry model: surfaces, invariance, walls and speed.

    python benchmarks/geometry.py DATA [--parts surfaces invariance walls speed hoiem]
                                       [--backbone]

DATA holds stanford/train and val, as tools/build_geometry_model.py describes, and
surface_layout/images/*.jpg with labels/alley01.png. The part "hoiem" trains
SurfaceLayoutClassifier, which takes minutes, and only runs if it is named.
"""

import argparse
import runpy
from collections.abc import Callable
from functools import cache
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from _common import milliseconds
from PIL import Image, ImageEnhance, ImageOps
from skimage.segmentation import felzenszwalb
from sklearn.base import clone

from sklearn_stf import GeometricContextTransformer, SurfaceLayoutClassifier
from sklearn_stf.datasets import _props, load_segmentation_folder, make_scenes
from sklearn_stf.datasets._render import Spots, Texture
from sklearn_stf.datasets._textures import band, mix, pigment, rough, stripes
from sklearn_stf.io import read_image, read_labels
from sklearn_stf.metrics import pixel_accuracy, segmentation_report

RECIPE = runpy.run_path(Path(__file__).parents[1] / "tools/build_geometry_model.py")
# Each sums the seven maps into coarser classes.
TO_MAIN = np.eye(3, dtype=np.float32)[[1, 2, 2, 2, 2, 2, 0]]  # sky, ground, vertical
TO_KINDS = np.eye(5, dtype=np.float32)[RECIPE["KIND_OF_SURFACE"]]
SWAP_SIDES = [0, 3, 2, 1, 4, 5, 6]
MODEL = GeometricContextTransformer()


@cache
def transformer(stride: int) -> GeometricContextTransformer:
    return clone(MODEL).set_params(stride=stride).fit([np.zeros((1, 1))])


def layout(photo: np.ndarray | Image.Image, stride: int = 1) -> np.ndarray:
    return transformer(stride).transform([np.asarray(photo)])[0]


def load_stanford(split: Path) -> tuple:
    found = load_segmentation_folder(split / "images", split / "surfaces", void=255)
    return found.data, found.target


def show(title: str, share: float) -> None:
    print(f"{title:<62}{100 * share:5.1f}")


def surfaces(data: Path) -> None:
    split = data / "stanford/val"
    photos, truth = load_stanford(split)
    main, kinds, true_kinds = [], [], []
    for i, maps in enumerate(map(layout, photos)):
        main.append((maps @ TO_MAIN).argmax(axis=-1))
        kinds.append((maps @ TO_KINDS).argmax(axis=-1))
        true_kinds.append(RECIPE["read_kinds"](split, Path(photos.path(i)).stem))
    show("Stanford val: ground / vertical / sky", pixel_accuracy(truth, main))
    show("Stanford val: five kinds", pixel_accuracy(true_kinds, kinds))
    report = segmentation_report(true_kinds, kinds)
    print(report.rename(dict(enumerate(RECIPE["KINDS"]))).round(3).to_string())


def invariance(data: Path) -> None:
    """Compare the layouts of altered copies with the truth, and with the original's."""

    def enlarged(photo: Image.Image, factor: int) -> np.ndarray:
        return layout(ImageOps.scale(photo, factor), stride=factor)

    copies: dict[str, Callable[[Image.Image], np.ndarray]] = {
        "twice as wide": lambda p: enlarged(p, 2),
        "13 times as wide": lambda p: enlarged(p, 13),
        "darker (x 0.6)": lambda p: layout(ImageEnhance.Brightness(p).enhance(0.6)),
        "brighter (x 1.4)": lambda p: layout(ImageEnhance.Brightness(p).enhance(1.4)),
        "grey": lambda p: layout(p.convert("L")),
        "mirrored": lambda p: layout(ImageOps.mirror(p))[:, ::-1, SWAP_SIDES],
    }
    rows = []
    for photo, truth in zip(*load_stanford(data / "stanford/val"), strict=True):
        original = layout(photo)
        labels, main = original.argmax(axis=-1), (original @ TO_MAIN).argmax(axis=-1)
        for name, predict in copies.items():
            maps = predict(Image.fromarray(photo))
            found = (maps @ TO_MAIN).argmax(axis=-1)
            same = maps.argmax(axis=-1) == labels
            counts = (found == truth), (found == main), same, (truth >= 0)
            rows.append((name, *map(np.count_nonzero, counts), truth.size))
    columns = ["copy", "accuracy", "same of 3", "same of 7", "labelled", "all"]
    sums = pd.DataFrame(rows, columns=columns).groupby("copy", sort=False).sum()
    table = sums.iloc[:, :3] / sums[["labelled", "all", "all"]].to_numpy()
    print((100 * table).round(1).to_string())


def unseen_facade(rng: np.random.Generator, height: float) -> Texture:
    """Return a kind of wall that `make_scenes` never draws."""
    wall, paint = rough(rng, pigment(rng), 0.05, 0.05), 0.5 * pigment(rng)
    kind, bay, storey = rng.integers(4), rng.uniform(1.2, 3), rng.uniform(2, 3.5)

    def texture(spots: Spots) -> np.ndarray:
        u, v, du, dv = spots
        x, y = u % bay - bay / 2, v % storey - storey / 2
        if kind == 0:  # arcades
            distance = np.hypot(x, np.maximum(y, 0))
            share = band(distance, du + dv, -99, bay / 3) * band(y, dv, -storey / 3, 99)
        elif kind == 1:  # portholes
            share = band(np.hypot(x, y), du + dv, -99, bay / 3)
        elif kind == 2:  # half-timbering, with diagonal braces
            brace = band(abs(x) / bay - y / storey, du / bay + dv / storey, -0.03, 0.03)
            infill = stripes(u, du, bay, 0.9) * stripes(v, dv, storey, 0.92)
            share = 1 - infill * (1 - brace)
        else:  # chequered cladding
            across, up = stripes(u, du, bay, 0.5), stripes(v, dv, storey / 2, 0.5)
            share = across + up - 2 * across * up
        return mix(wall(spots), paint, share)

    return texture


def score_sides(title: str, seed: int) -> None:
    """Show how often a rendered wall's true side is the likeliest."""
    scenes = make_scenes(300, shape=(240, 320), random_state=seed)
    found = np.array(
        [
            (maps[..., 1:4].argmax(axis=-1) + 1, maps.argmax(axis=-1))
            for maps in map(layout, scenes.data)
        ],
        np.int8,
    )
    is_wall = np.isin(scenes.surfaces, [1, 2, 3])
    of_three, of_seven = (found.swapaxes(0, 1) == scenes.surfaces)[:, is_wall].mean(1)
    show(f"{title}: likeliest of left / center / right", of_three)
    show(f"{title}: likeliest of all seven", of_seven)


def walls(data: Path) -> None:
    score_sides("Familiar walls", seed=2)
    with patch.object(_props, "facade", unseen_facade):
        score_sides("Unseen walls", seed=3)

    folder, swapped = data / "surface_layout", []
    for photo in map(read_image, sorted(folder.glob("images/*.jpg"))):
        maps, mirrored = layout(photo), layout(photo[:, ::-1])[:, ::-1]
        is_left = maps[..., 1] > maps[..., 3]
        is_slanted = np.isin(maps.argmax(axis=-1), [1, 3])
        swapped.append((is_left == (mirrored[..., 3] > mirrored[..., 1]))[is_slanted])
    show("Ten photos: sides that a mirror swaps", np.concatenate(swapped).mean())

    maps = layout(read_image(folder / "images/alley01.jpg"))
    truth = read_labels(folder / "labels/alley01.png") - 1
    lead = maps[..., 1] - maps[..., 3]
    show("alley01: left pixels likelier left than right", np.mean(lead[truth == 1] > 0))
    show("alley01: right pixels likelier right", np.mean(lead[truth == 3] < 0))
    show("alley01: seven classes", np.mean(maps.argmax(axis=-1) == truth))


def speed(data: Path) -> None:
    """Time one thread at 640 x 425. It comes first, while the model is unread."""
    paths = sorted(data.glob("surface_layout/images/*.jpg"))
    photos = [np.asarray(Image.open(path).resize((640, 425))) for path in paths]
    print(f"First call, with loading: {milliseconds(layout, photos[:1]):.0f} ms")
    peer = milliseconds(lambda photo: felzenszwalb(photo, 100, 0.8, 100), photos)
    print(f"felzenszwalb: {peer:.0f} ms")
    for gradients in False, True:
        transform = clone(MODEL).set_params(gradients=gradients).fit(photos).transform
        ours = milliseconds(transform, ([photo] for photo in 5 * photos))
        print(f"gradients={gradients}: {ours:.1f} ms, {peer / ours:.1f}x faster")


def hoiem(data: Path) -> None:
    model = SurfaceLayoutClassifier(random_state=0, n_jobs=-1)
    model.fit(*load_stanford(data / "stanford/train"))
    accuracy = model.score(*load_stanford(data / "stanford/val"))
    show("SurfaceLayoutClassifier, Stanford val: ground / vertical / sky", accuracy)


if __name__ == "__main__":
    parts = {f.__name__: f for f in (speed, surfaces, invariance, walls, hoiem)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--parts", nargs="+", choices=parts, default=[*parts][:-1])
    parser.add_argument("--backbone", action="store_true")
    args = parser.parse_args()
    MODEL.set_params(backbone=args.backbone)
    for name in args.parts:
        parts[name](args.data)
