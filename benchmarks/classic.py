"""Measure the published forest and relabelling: their results, and their speed.

DATA holds msrc21/ and camvid/, each as <split>/images and <split>/labels.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
import pandas as pd
import ydf
from _common import N_JOBS, in_threads, load, run_parts, scores, show, timed
from scipy.ndimage import distance_transform_edt
from skimage.color import rgb2lab
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.frozen import FrozenEstimator

from sklearn_stf import CSSRelabeler, SemanticTextonForestClassifier
from sklearn_stf.metrics import f_measure, pixel_confusion_matrix, segmentation_report

THESIS_CLASSES = ["grass", "sky", "road", "tree"]
GRID = 4  # both sides of the speed test learn from every fourth row and column


def classic_forest(**overrides: Any) -> SemanticTextonForestClassifier:
    return SemanticTextonForestClassifier.classic(
        n_jobs=N_JOBS, random_state=0, **overrides
    )


def shotton(data: Path) -> None:
    train, (images, truth) = load(data / "msrc21/train"), load(data / "msrc21/test")
    forest = classic_forest(patch_size=21, class_weight="balanced").fit(*train)
    relabeler = CSSRelabeler(FrozenEstimator(forest)).fit(images)
    models = {"classic forest": forest, "with default relabelling": relabeler}
    show({name: scores(truth, m.predict(images)) for name, m in models.items()})


def thesis(data: Path) -> None:
    ids = pd.read_csv(data / "msrc21/classes.csv", index_col="name")["id"]
    names = {ids[name]: name for name in THESIS_CLASSES}

    def four_classes(split: str) -> tuple[list, list, list]:
        """Keep the photos that are at least half the four classes."""
        kept = [
            (image, np.where(ours, label, -1), label < 0)
            for image, label in zip(*load(data / "msrc21" / split), strict=True)
            if (ours := np.isin(label, list(names))).mean() >= 0.5
        ]
        images, labels, voids = map(list, zip(*kept, strict=True))
        return images, labels, voids

    forest = classic_forest().fit(*four_classes("train")[:2])
    images, truth, voids = four_classes("test")
    models = {
        "forest": forest,
        "classic relabelling": CSSRelabeler.classic(FrozenEstimator(forest)).fit(
            images
        ),
        "default relabelling": CSSRelabeler(FrozenEstimator(forest)).fit(images),
    }
    rows = {}
    for name, model in models.items():
        predicted = model.predict(images)
        matrix = pixel_confusion_matrix(truth, predicted)
        matrix = 100 * matrix.div(matrix.sum(axis=1), axis=0)
        print(f"{name}, % of each true class:")
        print(matrix.rename(index=names, columns=names).round(1), end="\n\n")
        report = segmentation_report(truth, predicted)["f_measure"]
        rows[name] = {f"F {names[i]}": 100 * report[i] for i in names} | {
            "mean F": 100 * f_measure(truth, predicted),
            "void agreement": void_agreement(truth, voids, predicted),
        }
    print(f"{len(images)} test photos")
    show(rows)


def void_agreement(truth: list, voids: list, predicted: Any) -> float:
    """Return the % of void pixels given the class of the nearest labelled pixel.

    Void pixels whose nearest label is none of the four classes do not count.
    """
    agree = []
    for label, void, guess in zip(truth, voids, predicted, strict=True):
        at = distance_transform_edt(void, return_distances=False, return_indices=True)
        nearest = label[tuple(at)]
        agree.append((guess == nearest)[void & (nearest >= 0)])
    return 100 * np.concatenate(agree).mean()


def feature_table(image: np.ndarray, step: int = 1) -> np.ndarray:
    """Compute 400 fixed features of the 8x8 patch around every ``step``-th pixel."""
    height, width = image.shape[:2]
    lab = rgb2lab(image.astype(np.float32) / 255).transpose(2, 0, 1)
    planes = np.ascontiguousarray(np.pad(lab, ((0, 0), (4, 3), (4, 3)), mode="edge"))
    table = np.empty((400, -(height // -step), -(width // -step)), np.float32)
    probes = np.random.default_rng(0).integers((3, 8, 8), size=(400, 2, 3))
    for j, (out, pair) in enumerate(zip(table, probes, strict=True)):
        a, b = (
            planes[c, y : y + height : step, x : x + width : step] for c, y, x in pair
        )
        if j % 4 == 0:
            out[:] = a
        else:
            (np.add if j % 4 == 1 else np.subtract)(a, b, out=out)
        if j % 4 == 3:
            np.abs(out, out=out)
    return table.reshape(400, -1).T


def fit_scikit_learn(model: Any) -> Callable:
    def fit(table: np.ndarray, y: np.ndarray) -> Callable:
        return model.fit(table, y).set_params(n_jobs=1).predict

    return fit


def fit_ydf(table: np.ndarray, y: np.ndarray) -> Callable:
    def columns(table: np.ndarray) -> dict:
        return {f"f{j}": column for j, column in enumerate(table.T)}

    model = ydf.RandomForestLearner(
        label="y",
        num_trees=5,
        max_depth=11,  # it counts the root
        bootstrap_size_ratio=0.25,
        winner_take_all=False,
        compute_oob_performances=False,
        num_threads=N_JOBS,
    ).train(columns(table) | {"y": y.astype(int)}, verbose=0)
    classes = np.array(model.label_classes(), int)
    return lambda table: classes[model.predict(columns(table), num_threads=1).argmax(1)]


def speed(data: Path) -> None:
    images, dense = load(data / "camvid/train", every=4)
    queries, truth = load(data / "camvid/test", every=8)
    labels = [np.full_like(label, -1) for label in dense]
    for label, full in zip(labels, dense, strict=True):
        label[::GRID, ::GRID] = full[::GRID, ::GRID]

    def training_table() -> tuple[np.ndarray, np.ndarray]:
        y = [label[::GRID, ::GRID].ravel() for label in labels]
        parts = in_threads(lambda x, y: feature_table(x, GRID).T[:, y >= 0], images, y)
        return np.hstack(parts).T, np.concatenate([each[each >= 0] for each in y])

    shared = {"max_depth": 10, "n_jobs": N_JOBS, "random_state": 0}
    bagged = shared | {"criterion": "entropy", "bootstrap": True, "max_samples": 0.25}
    # The least boosting that was as accurate as classic() on the validation frames.
    boosted = lightgbm.LGBMClassifier(
        n_estimators=5, num_leaves=31, learning_rate=0.2, reg_lambda=10,
        colsample_bytree=0.05, max_bin=63, verbose=-1, **shared,
    )  # fmt: skip
    peers = {
        "extra trees": fit_scikit_learn(
            ExtraTreesClassifier(5, max_features=None, **bagged)
        ),
        "random forest": fit_scikit_learn(RandomForestClassifier(5, **bagged)),
        "LightGBM": fit_scikit_learn(boosted),
        "YDF": fit_ydf,
    }
    table, table_time = timed(training_table, repeat=2)
    query_table_time = timed(in_threads, lambda x: len(feature_table(x)), queries)[1]
    rows = {}
    for name, fit in peers.items():
        # Ours is timed next to each peer, since the machine's speed drifts.
        forest, our_fit = timed(classic_forest().fit, images, labels, repeat=3)
        ours, our_predict = timed(forest.predict, queries, repeat=3)
        predict, fit_time = timed(fit, *table)
        predicted, predict_time = timed(
            in_threads,
            lambda x, predict=predict: predict(feature_table(x)).reshape(x.shape[:2]),
            queries,
            repeat=2,
        )
        rows[name] = scores(truth, predicted) | {
            "fit s": table_time + fit_time,
            "table %": 100 * table_time / (table_time + fit_time),
            "fit ratio": (table_time + fit_time) / our_fit,
            "predict ms": 1000 * predict_time / len(queries),
            "its table %": 100 * query_table_time / predict_time,
            "predict ratio": predict_time / our_predict,
        }
    times = {"fit s": our_fit, "predict ms": 1000 * our_predict / len(queries)}
    print(f"{len(images)} frames, {len(table[1]):,} pixels; {len(queries)} test frames")
    show(rows | {"sklearn-stf": scores(truth, ours) | times}, digits=2)


if __name__ == "__main__":
    run_parts(__doc__, shotton, thesis, speed)
