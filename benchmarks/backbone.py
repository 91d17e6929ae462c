"""Measure the forest with a backbone, and the network alone, on one thread.

    python benchmarks/backbone.py DATA [--parts accuracy speed instruments network]

DATA holds the folders of segmentation.py, and in science/ those of instruments.py.
"""

from pathlib import Path
from typing import Any, Self

import cv2
import numpy as np
import pandas as pd
import torch
from _common import load, run_parts, scores, show, timed
from catboost import CatBoostClassifier
from instruments import read_cases
from segmentation import REPORTED_SPLITS
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits
from transformers import AutoModel

from sklearn_stf import CSSRelabeler, PretrainedFeatures, SemanticTextonForestClassifier
from sklearn_stf._features._pretrained._network import recent_features

MODEL, PATCH = "facebook/dinov2-small", 14
MEAN, DEVIATION = np.float32([(0.485, 0.456, 0.406), (0.229, 0.224, 0.225)])
N_TIMED = 24  # photos
THINNING = {"msrc21": 1, "camvid": 4, "stanford": 4}  # of the photos that time a fit


class NetworkPeer:
    """The last layer at full size, in PyTorch, and a logistic regression on it."""

    def __init__(self) -> None:
        self.network = AutoModel.from_pretrained(MODEL)

    def as_rgb(self, image: np.ndarray) -> np.ndarray:
        return image / np.float32(255)

    def features(self, image: np.ndarray) -> np.ndarray:
        rows, cols = (round(size / PATCH) for size in image.shape[:2])
        resized = cv2.resize(self.as_rgb(image), (cols * PATCH, rows * PATCH))
        values = torch.from_numpy((resized - MEAN) / DEVIATION).permute(2, 0, 1)
        with torch.inference_mode():
            tokens = self.network(values[None]).last_hidden_state
        return tokens[0, 1:].numpy().reshape(rows, cols, -1)

    def sample(self, image: np.ndarray, labels: np.ndarray) -> tuple:
        """Label each patch as its middle is."""
        maps = self.features(image)
        how = cv2.INTER_NEAREST_EXACT
        middles = cv2.resize(labels, maps.shape[1::-1], interpolation=how)
        return maps[middles >= 0], middles[middles >= 0]

    def classifier(self) -> Any:
        return LogisticRegression(alpha=100, tol=1e-3, max_iter=300)

    def fit(self, images: list, labels: list) -> Self:
        samples = zip(*map(self.sample, images, labels, strict=True), strict=True)
        self.model = self.classifier().fit(*map(np.concatenate, samples))
        return self

    def predict(self, images: list) -> list:
        return [self.label(image) for image in images]

    def label(self, image: np.ndarray) -> np.ndarray:
        maps = self.features(image)
        proba = self.model.predict_proba(maps.reshape(-1, maps.shape[2]))
        proba = proba.astype(np.float32).reshape(*maps.shape[:2], -1)
        return self.model.classes_[cv2.resize(proba, image.shape[1::-1]).argmax(axis=2)]


class CatBoostPeer(NetworkPeer):
    """The same features at labelled pixels, and CatBoost. Many bands become three."""

    n_pixels = 5000

    def fit(self, images: list, labels: list) -> Self:
        pixels = np.atleast_3d(images[0]).astype(np.float32)
        pixels = pixels[np.isfinite(pixels).all(axis=2)]
        self.pca, self.ends = None, (0, 255)
        if pixels.shape[1] > 3:
            self.pca = PCA(3, random_state=0).fit(pixels)
            self.ends = np.percentile(self.pca.transform(pixels), (1, 99), axis=0)
        self.share = self.n_pixels // len(images)
        return super().fit(images, labels)

    def as_rgb(self, image: np.ndarray) -> np.ndarray:
        bands, (low, high) = np.atleast_3d(image), self.ends
        if self.pca:
            bands = np.nan_to_num(bands - self.pca.mean_) @ self.pca.components_.T
        levels = ((bands - low) / (high - low)).clip(0, 1)
        return np.broadcast_to(levels, (*image.shape[:2], 3)).astype(np.float32)

    def sample(self, image: np.ndarray, labels: np.ndarray) -> tuple:
        at = np.random.default_rng(0).permutation(np.argwhere(labels >= 0))[
            : self.share
        ]
        places = torch.tensor(((at + 0.5) / labels.shape * 2 - 1)[:, ::-1].astype("f4"))
        maps = torch.from_numpy(self.features(image)).permute(2, 0, 1)[None]
        found = torch.nn.functional.grid_sample(
            maps, places[None, None], padding_mode="border", align_corners=False
        )
        return found[0, :, 0].T.numpy(), labels[*at.T]

    def classifier(self) -> Any:
        quiet = {"verbose": False, "allow_writing_files": False, "thread_count": 1}
        return CatBoostClassifier(
            100, 0.1, 5, border_count=32, auto_class_weights="SqrtBalanced", **quiet
        )


def relabelled(backbone: str | None = MODEL) -> CSSRelabeler:
    return CSSRelabeler(
        SemanticTextonForestClassifier(backbone=backbone, random_state=0)
    )


def score_on_photos(data: Path, make_model: Any) -> None:
    rows = {}
    for name, split in REPORTED_SPLITS.items():
        model = make_model().fit(*load(data / name / "train"))
        images, truth = load(data / name / split)
        rows[name] = scores(truth, model.predict(images))
    show(rows, 2)


def accuracy(data: Path) -> None:
    score_on_photos(data, relabelled)


def network(data: Path) -> None:
    score_on_photos(data, NetworkPeer)


def speed(data: Path) -> None:
    """Time a fit, and each photo's prediction. No features are remembered."""
    rows, models = {}, [NetworkPeer(), relabelled()]
    for name, split in REPORTED_SPLITS.items():
        train, fits, times = load(data / name / "train", THINNING[name]), [], []
        PretrainedFeatures(MODEL).fit(train[0][:1])  # loads it, as the peer has
        for model in models:
            recent_features().cache_clear()
            fits.append(timed(model.fit, *train)[1])
        for image in load(data / name / split, 4)[0][:N_TIMED]:
            recent_features().cache_clear()
            times.append([timed(model.predict, [image])[1] for model in models])
        rows[name, "fit, s"] = fits
        rows[name, "a photo, ms"] = [*1000 * np.median(times, axis=0)]
    show({k: {"peer": a, "ours": b, "ratio": a / b} for k, (a, b) in rows.items()}, 2)


def instruments(data: Path) -> None:
    models = {"trees": relabelled(None), "backbone": relabelled()}
    models["CatBoost"], rows = CatBoostPeer(), {}
    for case, tasks in read_cases(data / "science"):
        rows[case] = {
            name: np.mean(
                [
                    task.score(model.fit(*task[:2]).predict(task.test_images))
                    for task in tasks
                ]
            )
            for name, model in models.items()
        }
    show(rows | {"mean": pd.DataFrame(rows).mean(axis=1).to_dict()})


if __name__ == "__main__":
    cv2.setNumThreads(1)
    torch.set_num_threads(1)
    with threadpool_limits(1):
        run_parts(__doc__, accuracy, speed, instruments, network)
