import subprocess
import sys

import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.colors import to_rgba
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeClassifier

from sklearn_stf import LocationForestClassifier, PixelClassifier
from sklearn_stf.datasets import make_scenes
from sklearn_stf.plot import (
    GeometricContextDisplay,
    LocationBoxesDisplay,
    PixelConfusionMatrixDisplay,
    ProbabilityDisplay,
    SegmentationDisplay,
)

IMAGE = np.array([[10, 10, 200, 200], [10, 10, 10, 200]], np.uint8)
LABELS = np.array([[7, 7, 1000, 1000], [7, 255, 7, 1000]])
NAMES = {7: "_private", 1000: r"$\broken{ or $5"}

plt.switch_backend("agg")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def segmenter():
    model = PixelClassifier(DecisionTreeClassifier(), patch_size=1, ignore_label=255)
    return model.fit([IMAGE], [LABELS])


def texts(artists):
    return [artist.get_text() for artist in artists]


def test_overlay_matches_its_legend_and_spares_unlabelled_pixels():
    photo = np.dstack([IMAGE, IMAGE // 2, IMAGE // 5])
    display = SegmentationDisplay.from_predictions(photo, LABELS, ignore_label=255)
    overlay = display.overlay_.get_array()
    assert texts(display.legend_.get_texts()) == ["7", "1000"]
    for i, swatch in zip([7, 1000], display.legend_.get_patches(), strict=True):
        assert np.abs(overlay[i == LABELS] / 255 - swatch.get_facecolor()).max() < 0.01
    assert overlay[1, 1, 3] == 0
    assert_array_equal(display.ax_.images[0].get_array()[1, 1], photo[1, 1])


def test_a_class_keeps_its_colour_when_others_are_absent():
    both = SegmentationDisplay.from_predictions(IMAGE, np.where(IMAGE > 99, 3, 1))
    one = SegmentationDisplay.from_predictions(IMAGE, np.full(IMAGE.shape, 3))
    colors, lone = both.overlay_.get_array(), one.overlay_.get_array()
    assert_array_equal(colors[0, 3], lone[0, 0])
    assert (colors[0, 0] != lone[0, 0]).any()


def test_overlay_takes_files_colours_and_axes(tmp_path):
    Image.fromarray(IMAGE).save(tmp_path / "image.png")
    Image.fromarray(IMAGE > 99).save(tmp_path / "mask.png")
    ax = plt.subplot()
    display = SegmentationDisplay.from_predictions(
        tmp_path / "image.png", tmp_path / "mask.png", ax=ax, colors=["red", "blue"]
    )
    assert display.ax_ is ax
    assert_allclose(display.overlay_.get_array()[0, 3] / 255, to_rgba("blue"))


@pytest.mark.parametrize(
    "image", [IMAGE * np.uint16(16), IMAGE - 500.0, np.dstack([IMAGE] * 5)]
)
def test_any_image_is_drawn_with_contrast(image):
    display = SegmentationDisplay.from_predictions(image, np.full(IMAGE.shape, -1))
    drawn = display.ax_.images[0].get_array()
    assert drawn[0, 0].max() <= 10
    assert drawn[0, 3].min() >= 200
    assert display.legend_ is None


def test_names_stay_text(segmenter):
    overlay = SegmentationDisplay.from_estimator(segmenter, IMAGE, class_names=NAMES)
    maps = ProbabilityDisplay.from_estimator(segmenter, IMAGE, class_names=NAMES)
    matrix = PixelConfusionMatrixDisplay.from_estimator(
        segmenter, [IMAGE], [LABELS], class_names=NAMES
    )
    for display, artists in [
        (overlay, overlay.legend_.get_texts()),
        (maps, [ax.title for ax in maps.axes_[:2]]),
        (matrix, matrix.ax_.get_xticklabels()),
        (matrix, matrix.ax_.get_yticklabels()),
    ]:
        display.figure_.canvas.draw()  # raises if a name is parsed as mathematics
        assert texts(artists) == list(NAMES.values())


def test_probabilities_are_picked_by_id(segmenter):
    ax = plt.subplot()
    display = ProbabilityDisplay.from_estimator(
        segmenter, IMAGE, only=[1000], uncertainty=False, ax=ax
    )
    assert_array_equal(ax.images[0].get_array(), IMAGE > 99)
    assert display.axes_.tolist() == [ax]


def test_one_axes_becomes_a_grid_in_its_place():
    figure, (left, right) = plt.subplots(1, 2)
    proba = [[[0.5, 0.5, 0, 0], [np.nan] * 4]]
    display = ProbabilityDisplay.from_predictions(proba, ax=right, colorbar=False)
    assert figure.axes == [left, *display.axes_]
    assert min(ax.get_position().x0 for ax in display.axes_) > 0.5
    assert display.images_[-1].get_array().tolist() == [[0.5, None]]


def test_confusion_counts_pixels_predicted_as_unlabelled():
    display = PixelConfusionMatrixDisplay.from_predictions(
        [0, 0, 0, 0, 1, -1], [0, 0, 1, -1, 1, 0], class_names=["sea", "land"]
    )
    assert texts(display.ax_.get_xticklabels()) == ["unlabelled", "sea", "land"]
    assert_allclose(display.image_.get_array(), [[0, 0, 0], [25, 50, 25], [0, 0, 100]])
    assert texts(display.ax_.texts) == ["25", "50", "25", "100"]


def test_geometric_context_is_enlarged_and_drawn_without_gradients():
    maps = np.zeros((2, 1, 9))
    maps[0, :, 6] = 1
    maps[1, :, :4] = 0.4, 0.1, 0.2, 0.3  # more likely some wall than ground
    maps[..., 7:] = 5
    transformer = FunctionTransformer(lambda images: [maps])
    display = GeometricContextDisplay.from_estimator(transformer, np.eye(8))
    drawn = {ax.get_title(): ax.images[-1] for ax in display.axes_}
    assert_allclose(drawn["sky"].get_array()[[0, -1]], [[1] * 8, [0] * 8])
    overlay = drawn["likeliest surface"].get_array() / 255
    assert_allclose(overlay[0, 0], drawn["sky"].cmap(1.0))
    assert_allclose(overlay[-1, 0], drawn["right"].cmap(1.0))


@pytest.mark.parametrize("radius", [4, 0.2])
def test_boxes_are_drawn_at_the_scale_of_the_photo(radius):
    scenes = make_scenes(4, shape=(40, 60), random_state=0)
    halve = FunctionTransformer(lambda images: np.asarray(images)[:, ::2, ::2])
    forest = LocationForestClassifier(10, radius=radius, random_state=0)
    model = make_pipeline(halve, forest).fit(scenes.data, scenes.places)
    display = LocationBoxesDisplay.from_estimator(model, scenes.data[0], n_splits=20)
    best = forest.describe_splits().nlargest(1, "importance").iloc[0]
    assert_allclose(display.boxes_[0].get_center(), [60 * best.x_a, 40 * best.y_a])
    assert {round(box.get_width(), 6) for box in display.boxes_} == {9, 17}


@pytest.mark.parametrize(
    ("display", "match"),
    [
        (SegmentationDisplay(IMAGE, LABELS.T), "same height and width"),
        (SegmentationDisplay(IMAGE, None), "got None"),
        (SegmentationDisplay(IMAGE, LABELS, class_names=["a"]), "for the class 7"),
        (ProbabilityDisplay(np.ones((1, 2, 2, 3))), "of one image"),
        (GeometricContextDisplay(IMAGE, np.ones((2, 4, 3))), "7 or more"),
    ],
)
def test_unsuitable_data_is_refused(display, match):
    with pytest.raises(ValueError, match=match):
        display.plot()


def test_unsuitable_options_are_refused(segmenter):
    with pytest.raises(ValueError, match=r"some of \[7, 1000\], got \[1\]"):
        ProbabilityDisplay.from_estimator(segmenter, IMAGE, only=[1])
    with pytest.raises(ValueError, match="one Axes or 3 as ax, got 2"):
        ProbabilityDisplay.from_estimator(segmenter, IMAGE, ax=plt.subplots(2)[1])
    with pytest.raises(ValueError, match="got PixelClassifier"):
        LocationBoxesDisplay.from_estimator(segmenter, IMAGE)


def test_only_drawing_needs_matplotlib():
    code = (
        "import sys; sys.modules['matplotlib'] = None\n"
        "from sklearn_stf.plot import SegmentationDisplay\n"
        "SegmentationDisplay.from_predictions([[0, 9]], [[0, 1]])"
    )
    result = subprocess.run([sys.executable, "-c", code], capture_output=True)
    assert b"ImportError: sklearn_stf.plot needs matplotlib" in result.stderr
