"""Rebuild the packaged model of GeometricContextTransformer, in place.

    python tools/build_geometry_model.py STANFORD [--backbone]

STANFORD holds the Stanford Background set as train/images/NAME.jpg, with label maps
train/labels/NAME.png (its eight classes) and train/surfaces/NAME.png (0 sky, 1 ground,
2 vertical), in which 255 is void. doc/model_card.rst describes the result. With
--backbone, only the forest of kinds of the second model is built.
"""

import argparse
from pathlib import Path

import numpy as np
from PIL import Image
from PIL.ImageEnhance import Brightness, Color, Contrast
from PIL.ImageOps import mirror

from sklearn_stf import PretrainedFeatures, SemanticTextonForestClassifier
from sklearn_stf._estimators._geometry._model import (
    BACKBONE_FILE,
    FILES,
    KINDS,
    PACKAGED_METHOD,
    predict_kinds,
)
from sklearn_stf.datasets import make_scenes
from sklearn_stf.io import read_image, read_labels, save_model

SIZE, expose = PACKAGED_METHOD.size, PACKAGED_METHOD.colors.expose
GROUND, PLANAR, POROUS, SOLID, SKY = range(len(KINDS))
# Stanford's tree, building, mountain and foreground, where they are vertical.
KIND_OF_VERTICAL = {1: POROUS, 5: PLANAR, 6: SOLID, 7: SOLID}
KIND_OF_SURFACE = np.array([GROUND, PLANAR, PLANAR, PLANAR, POROUS, SOLID, SKY])
SCENE_SHAPE = 240, 324
LEFT_OUT = "2000036"  # also one of the photos that the walls are checked on

Example = tuple[Image.Image, np.ndarray]


def read_kinds(split: Path, name: str) -> np.ndarray:
    """Return a Stanford photo's labels as indices into KINDS, or -1."""
    surfaces = read_labels(split / "surfaces" / f"{name}.png")
    labels = read_labels(split / "labels" / f"{name}.png")
    kinds = np.select([surfaces == 0, surfaces == 1], [SKY, GROUND], -1)
    for label, kind in KIND_OF_VERTICAL.items():
        kinds[(surfaces == 2) & (labels == label)] = kind
    return kinds


def read_examples(split: Path) -> list[Example]:
    examples = []
    for path in sorted(split.glob("images/*.jpg")):
        if path.stem != LEFT_OUT:
            photo = Image.fromarray(SIZE.standardize(read_image(path)))
            kinds = Image.fromarray(read_kinds(split, path.stem).astype(np.int32))
            kinds = kinds.resize(photo.size, Image.Resampling.NEAREST)
            examples.append((photo, np.asarray(kinds, np.int8)))
    return examples


def reframe(example: Example, rng: np.random.Generator) -> Example:
    """Zoom in on a part of a photo, perhaps mirrored, and change its colours."""
    photo, kinds = example
    zoom = rng.uniform(1, 1.35) * np.exp([0, rng.uniform(-0.15, 0.15)])
    size = photo.size / zoom.clip(1)
    corner = rng.uniform(0, photo.size - size)
    box = (*corner, *np.minimum(corner + size, photo.size))
    labels = Image.fromarray(kinds.astype(np.int32))
    kinds = np.asarray(labels.resize(photo.size, Image.Resampling.NEAREST, box), "i1")
    photo = photo.resize(photo.size, Image.Resampling.BICUBIC, box)
    photo = Color(photo).enhance(rng.uniform(0.6, 1.4))
    photo = Contrast(photo).enhance(rng.uniform(0.8, 1.2))
    return (mirror(photo), kinds[:, ::-1]) if rng.integers(2) else (photo, kinds)


def fit_kinds(
    examples: list[Example], n_jobs: int, backbone: bool
) -> SemanticTextonForestClassifier:
    # Exposing undoes darkness, but brings back neither colour nor burnt-out highlights.
    rng = np.random.default_rng(0)
    grey = [(photo.convert("L").convert("RGB"), y) for photo, y in examples[::4]]
    burnt = [
        (Brightness(photo).enhance(rng.uniform(1.1, 1.6)), y)
        for photo, y in examples[1::4]
    ]
    reframed = [reframe(example, rng) for example in 2 * examples if not backbone]
    # Stanford has few walls that are near or blank.
    scenes = make_scenes(70, shape=SCENE_SHAPE, random_state=1)
    rendered = zip(scenes.data, KIND_OF_SURFACE[scenes.surfaces], strict=True)
    photos, labels = zip(*examples, *grey, *burnt, *reframed, *rendered, strict=True)
    # No kind changes in a mirror, so the forest may add its own altered copies.
    forest = SemanticTextonForestClassifier(
        256,
        max_depth=9,
        learning_rate=0.4,
        radius=144,
        n_candidates=512,
        max_samples=1_200_000,
        class_weight=None,
        stride=SIZE.cell,
        n_stages=2,
        image_prior=False,
        rgb=True,
        scale="pixel",
        n_jobs=n_jobs,
        random_state=0,
    )
    if backbone:  # which has seen more than any copies would show
        forest.set_params(n_estimators=32, radius=48, max_samples=400_000)
        forest.set_params(backbone=PretrainedFeatures(resolution=0.875))
    return forest.fit([expose(np.asarray(photo)) for photo in photos], labels)


def fit_sides(
    kinds: SemanticTextonForestClassifier, n_jobs: int
) -> SemanticTextonForestClassifier:
    scenes = make_scenes(1000, shape=SCENE_SHAPE, random_state=0)
    centres = np.s_[SIZE.cell // 2 :: SIZE.cell]
    examples = []
    for photo, surfaces in zip(map(expose, scenes.data), scenes.surfaces, strict=True):
        planes = PACKAGED_METHOD.side_planes(photo, predict_kinds(kinds, photo))
        sides = surfaces[centres, centres] - 1
        sides[sides > 2] = -1
        swapped = np.where(sides < 0, -1, 2 - sides)[:, ::-1]
        examples += [(planes, sides), (PACKAGED_METHOD.slopes.mirror(planes), swapped)]
    # One pixel of these planes is a cell of the photo.
    return SemanticTextonForestClassifier(
        192,
        max_depth=8,
        learning_rate=0.4,
        patch_size=4,
        radius=16,
        n_candidates=512,
        max_samples=600_000,
        class_weight=None,
        cues=("color", "position"),
        stride=2,
        n_stages=2,
        augment=False,
        image_prior=False,
        n_jobs=n_jobs,
        random_state=0,
    ).fit(*zip(*examples, strict=True))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("stanford", type=Path)
    parser.add_argument("--n-jobs", type=int, default=-1)
    parser.add_argument("--backbone", action="store_true")
    args = parser.parse_args()
    if not (examples := read_examples(args.stanford / "train")):
        parser.error(f"{args.stanford} holds no train/images/*.jpg")
    kinds = fit_kinds(examples, args.n_jobs, args.backbone)
    forests = {BACKBONE_FILE: kinds}
    if not args.backbone:
        forests = dict(zip(FILES, (kinds, fit_sides(kinds, args.n_jobs)), strict=True))
    for path, forest in forests.items():
        save_model(forest.set_params(n_jobs=None), path)
        print(f"{path}: {path.stat().st_size / 1e6:.2f} MB")
