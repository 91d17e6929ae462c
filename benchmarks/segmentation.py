"""Measure the default segmenter: accuracy, speed, relabelling, and what each part adds.

DATA holds msrc21/, camvid/ and stanford/, each as <split>/images and <split>/labels.
"""

import tempfile
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from _common import N_JOBS, load, run_parts, scores, show, timed
from _peers import FeaturePeer

from sklearn_stf import CSSRelabeler, SemanticTextonForestClassifier, css_relabel
from sklearn_stf.io import save_model

REPORTED_SPLITS = {"msrc21": "test", "camvid": "test", "stanford": "val"}
SMALLER: dict[str, Any] = {"n_estimators": 64, "max_samples": 100_000}
ABLATIONS: dict[str, dict[str, Any]] = {
    "everything": {},
    "averaged trees of depth 16": {
        "learning_rate": None,
        "max_depth": 16,
        "max_samples": 30_000,
    },
    "free trees of depth 13": {"max_depth": 13},
    "one stage": {"n_stages": 1},
    "no image prior": {"image_prior": False},
    "no augmentation": {"augment": False},
    "no class weights": {"class_weight": None},
    "no boxes": {"radius": 0, "stride": 4},
}
CUES = "color", "chroma", "texture", "filters", "position"
ABLATIONS |= {f"no {c}": {"cues": tuple(sorted({*CUES} - {c}))} for c in CUES[1:]}


def default_forest(**overrides: Any) -> SemanticTextonForestClassifier:
    return SemanticTextonForestClassifier(n_jobs=N_JOBS, random_state=0, **overrides)


def accuracy(data: Path) -> None:
    rows = {}
    for name, split in REPORTED_SPLITS.items():
        images, truth = load(data / name / split)
        model = CSSRelabeler(default_forest()).fit(*load(data / name / "train"))
        rows[name, "forest"] = scores(truth, model.estimator_.predict(images))
        rows[name, "relabelled"] = scores(truth, model.predict(images))
        with tempfile.TemporaryDirectory() as folder:
            save_model(model, path := Path(folder) / "model.stf")
            rows[name, "relabelled"]["file MB"] = path.stat().st_size / 1e6
    show(rows)


def size(data: Path) -> None:
    """Score a model of photos on test photos that were enlarged or reduced."""
    model = CSSRelabeler(default_forest()).fit(*load(data / "msrc21/train"))
    images, truth = load(data / "msrc21/test", 4)
    rows = {}
    for zoom in 0.5, 1, 1.5, 6:
        how = cv2.INTER_CUBIC if zoom > 1 else cv2.INTER_AREA
        copies = [cv2.resize(x, None, None, zoom, zoom, how) for x in images]
        maps = [
            cv2.resize(y, x.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)
            for x, y in zip(copies, truth, strict=True)
        ]
        rows[zoom] = scores(maps, model.predict(copies))
    show(rows)


def dense_crf(image: np.ndarray, proba: np.ndarray) -> np.ndarray:
    from pydensecrf.densecrf import DenseCRF2D  # which no extra can install

    height, width, n_classes = proba.shape
    crf = DenseCRF2D(width, height, n_classes)
    crf.setUnaryEnergy(-np.log(proba.reshape(-1, n_classes).T + 1e-5, order="C"))
    crf.addPairwiseGaussian(3, 3)
    crf.addPairwiseBilateral(60, 10, image.copy(), 5)
    return np.asarray(crf.inference(5)).T.reshape(proba.shape)


def speed(data: Path) -> None:
    train, (images, truth) = load(data / "msrc21/train"), load(data / "msrc21/test", 4)
    rows = {}
    models = {"scikit-image": FeaturePeer(), "ours": CSSRelabeler(default_forest())}
    fits = {name: timed(model.fit, *train)[1] for name, model in models.items()}
    for name, model in models.items():
        predicted, seconds = timed(model.predict, images, repeat=3)
        times = {"fit s": fits[name], "predict ms": 1000 * seconds / len(images)}
        rows[name] = scores(truth, predicted) | times
    rows["ratio"] = {
        key: rows["scikit-image"][key] / rows["ours"][key] for key in times
    }
    show(rows)


def relabelling(data: Path) -> None:
    """The dense CRF holds the GIL, so both get one thread."""
    train, (images, truth) = load(data / "msrc21/train"), load(data / "msrc21/test", 4)
    maps = default_forest().fit(*train).predict_proba(images)
    methods = {
        "forest alone": lambda: maps,
        "dense CRF": lambda: list(map(dense_crf, images, maps, strict=True)),
        "css_relabel": lambda: css_relabel(images, maps),
    }
    rows = {}
    for name, method in methods.items():
        relabelled, seconds = timed(method, repeat=2)
        rows[name] = scores(truth, [each.argmax(axis=-1) for each in relabelled])
        rows[name]["ms, one thread"] = 1000 * seconds / len(images)
    show(rows)


def ablation(data: Path) -> None:
    """Change one thing at a time, and score a smaller forest, alone, on validation."""
    rows: dict[str, dict] = {name: {} for name in ABLATIONS}
    for dataset in "msrc21", "stanford":
        train, (images, truth) = (load(data / dataset / s) for s in ("train", "val"))
        for name, overrides in ABLATIONS.items():
            predicted = (
                default_forest(**SMALLER | overrides).fit(*train).predict(images)
            )
            rows[name] |= {(dataset, k): v for k, v in scores(truth, predicted).items()}
    show(rows)


if __name__ == "__main__":
    run_parts(__doc__, accuracy, size, speed, relabelling, ablation)
