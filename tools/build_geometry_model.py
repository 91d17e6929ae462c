"""Rebuild the packaged model of GeometricContextTransformer, in place.

    python tools/build_geometry_model.py STANFORD

STANFORD holds the Stanford Background set as train/images/NAME.jpg, with label maps
train/labels/NAME.png (its eight classes) and train/surfaces/NAME.png (0 sky, 1 ground,
2 vertical), in which 255 is void. doc/model_card.rst describes the result.
"""

import argparse
from pathlib import Path

import numpy as np
from PIL import Image

from sklearn_stf import SemanticTextonForestClassifier
from sklearn_stf._geometry._model import (
    FILES,
    KINDS,
    mirror_planes,
    predict_kinds,
    side_planes,
)
from sklearn_stf._geometry._resize import CELL, standardize
from sklearn_stf.datasets import make_scenes
from sklearn_stf.io import read_image, read_labels, save_model

GROUND, PLANAR, POROUS, SOLID, SKY = range(len(KINDS))
# Stanford's tree, building, mountain and foreground, where they are vertical.
KIND_OF_VERTICAL = {1: POROUS, 5: PLANAR, 6: SOLID, 7: SOLID}
N_SCENES = 600
SCENE_SHAPE = 240, 324
LEFT_OUT = "2000036"  # also one of the photos that the walls are checked on

Example = tuple[np.ndarray, np.ndarray]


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
            photo = standardize(read_image(path))
            kinds = Image.fromarray(read_kinds(split, path.stem).astype(np.int32))
            kinds = kinds.resize(photo.shape[1::-1], Image.Resampling.NEAREST)
            examples.append((photo, np.asarray(kinds, np.int8)))
    return examples


def relight(photo: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return a darker or brighter copy, and one time in three a grey one."""
    if rng.random() < 1 / 3:
        photo = np.asarray(Image.fromarray(photo).convert("L").convert("RGB"))
    curve = np.arange(256) * np.exp(rng.uniform(-0.7, 0.4))
    return curve.clip(max=255).astype(np.uint8).take(photo)


def fit_kinds(examples: list[Example], n_jobs: int) -> SemanticTextonForestClassifier:
    rng = np.random.default_rng(0)
    examples = examples + [(relight(photo, rng), kinds) for photo, kinds in examples]
    # No kind changes in a mirror, so the forest may add its own altered copies.
    return SemanticTextonForestClassifier(
        96,
        max_depth=9,
        max_samples=100_000,
        class_weight=None,
        stride=CELL,
        image_prior=False,
        n_jobs=n_jobs,
        random_state=0,
    ).fit(*zip(*examples, strict=True))


def fit_sides(
    kinds: SemanticTextonForestClassifier, n_jobs: int
) -> SemanticTextonForestClassifier:
    scenes = make_scenes(N_SCENES, shape=SCENE_SHAPE, random_state=0)
    centres = np.s_[CELL // 2 :: CELL]
    examples = []
    for photo, surfaces in zip(scenes.data, scenes.surfaces, strict=True):
        planes = side_planes(photo, predict_kinds(kinds, photo))
        sides = surfaces[centres, centres] - 1
        sides[sides > 2] = -1
        swapped = np.where(sides < 0, -1, 2 - sides)[:, ::-1]
        examples += [(planes, sides), (mirror_planes(planes), swapped)]
    # One pixel of these planes is a cell of the photo.
    return SemanticTextonForestClassifier(
        96,
        max_depth=9,
        patch_size=4,
        radius=16,
        max_samples=60_000,
        class_weight=None,
        cues=("color", "position"),
        stride=2,
        augment=False,
        image_prior=False,
        n_jobs=n_jobs,
        random_state=0,
    ).fit(*zip(*examples, strict=True))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("stanford", type=Path)
    parser.add_argument("--n-jobs", type=int, default=-1)
    args = parser.parse_args()
    if not (examples := read_examples(args.stanford / "train")):
        parser.error(f"{args.stanford} holds no train/images/*.jpg")
    kinds = fit_kinds(examples, args.n_jobs)
    for forest, path in zip((kinds, fit_sides(kinds, args.n_jobs)), FILES, strict=True):
        save_model(forest.set_params(n_jobs=None), path)
        print(f"{path}: {path.stat().st_size / 1e6:.2f} MB")
