"""
Place recognition month by month
================================

How does accuracy fall as the seasons move on from the training photos? Run::

    python examples/places_by_month.py FOLDER

``FOLDER`` has one sub-folder per place. Photos of one month share a file name, such as
``month_03.jpg``. The forest trains on each month in turn and is tested on the others.
"""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.metrics import ConfusionMatrixDisplay

from sklearn_stf import GeometricContextTransformer, LocationForestClassifier
from sklearn_stf.datasets import load_place_folder

parser = argparse.ArgumentParser(description="Score place recognition by month.")
parser.add_argument("folder", type=Path)
parser.add_argument("--output", type=Path, default=Path("places_by_month.png"))
args = parser.parse_args()

places = load_place_folder(args.folder)
months = np.array([Path(name).stem for name in places.filenames])
context = GeometricContextTransformer(gradients=True, stride=4)
maps = np.fromiter(context.fit_transform(places.data), dtype=object)

rounds = []
for month in np.unique(months):
    train = months == month
    forest = LocationForestClassifier(n_jobs=-1, random_state=0)
    answers = forest.fit(maps[train], places.target[train]).predict(maps[~train])
    truth = {"training": month, "query": months[~train], "place": places.target[~train]}
    rounds.append(pd.DataFrame(truth).assign(answer=answers))
queries = pd.concat(rounds)
queries["accuracy"] = 100 * (queries.answer == queries.place)

print(queries.groupby("query").accuracy.mean().round(1).to_string())
print(f"overall: {queries.accuracy.mean():.1f}%")

table = queries.pivot_table("accuracy", index="training", columns="query")
figure, (left, right) = plt.subplots(1, 2, figsize=(12, 5.4), layout="constrained")
figure.colorbar(left.imshow(table, vmin=0, vmax=100), label="accuracy (%)", shrink=0.8)
left.set_xticks(range(len(table)), table.columns, rotation=90)
left.set_yticks(range(len(table)), table.index)
left.set(xlabel="Month of the query", ylabel="Month of training")
ConfusionMatrixDisplay.from_predictions(
    queries.place,
    queries.answer,
    ax=right,
    cmap="Blues",
    colorbar=False,
    xticks_rotation=90,
)
figure.savefig(args.output)
print(f"Saved {args.output}")
