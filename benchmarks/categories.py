"""Categorise images with bags of textons, colour histograms and HOG, under one SVC.

    python benchmarks/categories.py DATA

DATA is MSRC-21, laid out as <split>/images and <split>/labels for train, val and test.
An image's category is the number that starts its file name. Every method is fitted on
train with the histogram intersection kernel, and takes the C that is best on val.
"""

from pathlib import Path

import numpy as np
from _common import N_JOBS, run_parts, show, timed
from skimage.color import rgb2hsv
from skimage.feature import hog
from skimage.transform import resize
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC

from sklearn_stf import BagOfSemanticTextons
from sklearn_stf.datasets import load_segmentation_folder
from sklearn_stf.metrics import histogram_intersection_kernel

C_VALUES = [1, 3, 10, 30, 100, 1000]


def color_histogram(photo: np.ndarray) -> np.ndarray:
    hsv = rgb2hsv(photo).reshape(-1, 3)
    return np.histogramdd(hsv, bins=(16, 8, 8), range=[(0, 1)] * 3)[0].ravel()


def hog_histogram(photo: np.ndarray) -> np.ndarray:
    small = resize(photo, (128, 128))
    return hog(small, pixels_per_cell=(16, 16), cells_per_block=(2, 2), channel_axis=-1)


def as_shares(describe) -> FunctionTransformer:
    def transform(photos) -> np.ndarray:
        table = np.array([describe(photo) for photo in photos])
        return table / table.sum(axis=1, keepdims=True)

    return FunctionTransformer(transform)


def evaluate(transformer, y, photos: dict, categories: dict) -> dict:
    _, fitting = timed(transformer.fit, photos["train"], y)
    tables, seconds = timed(
        lambda: {split: transformer.transform(each) for split, each in photos.items()}
    )
    seconds /= sum(map(len, photos.values()))
    kernels = {
        split: histogram_intersection_kernel(table, tables["train"])
        for split, table in tables.items()
    }

    def score(C: float, split: str) -> float:
        svc = SVC(C=C, kernel="precomputed").fit(kernels["train"], categories["train"])
        return 100 * svc.score(kernels[split], categories[split])

    C = max(C_VALUES, key=lambda C: score(C, "val"))
    scores = {f"{split} %": score(C, split) for split in photos if split != "train"}
    return {"C": C, **scores, "fit s": fitting, "ms an image": 1000 * seconds}


def accuracy(data: Path) -> None:
    sets = {
        split: load_segmentation_folder(
            data / split / "images", data / split / "labels", void=255
        )
        for split in ("train", "val", "test")
    }
    photos = {split: list(each.data) for split, each in sets.items()}
    categories = {
        split: [int(Path(name).name.split("_")[0]) for name in each.filenames]
        for split, each in sets.items()
    }
    bag = BagOfSemanticTextons(n_jobs=N_JOBS, random_state=0)
    methods = {
        "textons from image labels": (bag, categories["train"]),
        "textons from pixel labels": (bag, list(sets["train"].target)),
        "HSV histogram": (as_shares(color_histogram), None),
        "HOG": (as_shares(hog_histogram), None),
    }
    show({name: evaluate(*each, photos, categories) for name, each in methods.items()})


if __name__ == "__main__":
    run_parts(__doc__, accuracy)
