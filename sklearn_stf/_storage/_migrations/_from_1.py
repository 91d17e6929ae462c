"""Format 1 to 2: write down the constants that format 1 left to its release's code."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

Fields = dict[str, Any]

# The values with which a refit reads images as format 1's release did.
NEW_PARAMS: dict[str, Fields] = {
    "SemanticTextonForestClassifier": {
        "rgb": True,
        "scale": "pixel",
        "spacing": None,
        "backbone": None,
    },
    "GeometricContextTransformer": {"backbone": False},
    "CSSRelabeler": {"rgb": True},
}


def migrate(node: Any) -> Any:
    """Convert any part of a document, from the inside out."""
    match node:
        case list():
            return [migrate(item) for item in node]
        case {"dataclass": [name, fields]}:
            return RECORDS[name]({key: migrate(each) for key, each in fields.items()})
        case {"estimator": [name, params, attributes]}:
            params, attributes = (
                {key: migrate(each) for key, each in part.items()}
                for part in (params, attributes)
            )
            state = (
                _take_state(name, attributes) if "_value_range" in attributes else {}
            )
            params |= NEW_PARAMS.get(name, {})
            return {"estimator": [name, params, state, attributes]}
        case dict():
            return {tag: migrate(content) for tag, content in node.items()}
    return node


def _record(name: str, **fields: Any) -> Fields:
    return {"record": [name, fields]}


def _fields(record: Fields) -> Fields:
    return record["record"][1]


def _tuple(items: Any) -> Fields:
    return {"tuple": list(items)}


def _scalar(node: Any) -> Any:
    """Return a number or a string, in NumPy's type if it had one."""
    if isinstance(node, dict):
        dtype, item = node["scalar"]
        return np.dtype(dtype).type(item)
    return node


def _take_state(name: str, attributes: Fields) -> Fields:
    """Move a fitted estimator's state out of its attributes."""

    def take(*names: str) -> Fields:
        return {name: attributes.pop(name) for name in names}

    state = {"value_range_": attributes.pop("_value_range"), **take("n_features_in_")}
    value_range = _fields(state["value_range_"])
    has_three = state["n_features_in_"] == 3
    value_range["is_rgb"] = has_three and value_range["kind"] != "table"
    segmenter = "classes_", "ignore_label_"
    match name:
        case "SemanticTextonForestClassifier":
            state |= take(*segmenter, "cues_", "radius_", "stride_")
            state |= take("_n_trees", "_typical_shape")
            state |= {"model_": attributes.pop("_cascade"), "scale_": "pixel"}
            state["spacing_"] = _tuple([1.0, 1.0])
        case "BagOfSemanticTextons":
            state |= take("estimator_")
        case "CSSRelabeler":
            state |= take(*segmenter, "estimator_")
            state["_refinement"] = _refinement(is_rgb=state["n_features_in_"] == 3)
            state["structure_"] = _record("Structure", reach=2**30, protection=None)
            state |= dict.fromkeys(["spacing_", "_aspect"], _tuple([1.0, 1.0]))
        case "GeometricContextTransformer":
            state |= take("estimator_", "side_estimator_")
            state |= {"_method": _layout_method(), "_gradients": _oriented_gradients()}
        case "LocationForestClassifier":
            state |= take("classes_")
            state |= {"_recognizer": _recognizer(attributes), "_reserve": None}
        case "RandomPixelPairFeatures":
            state |= take("_pairs") | {"_grid": attributes.pop("_frame")}
        case "PixelClassifier":
            state |= take(*segmenter, "estimator_", "_patch_shape", "_flatten")
        case "SurfaceLayoutClassifier":
            state |= take(*segmenter, "estimator_", "_n_segments", "_seed")
            state |= take("homogeneity_estimator_", "same_label_estimator_")
            state["_settings"] = _superpixel_settings()
    return state


def _cascade(old: Fields) -> Fields:
    stride = _fields(old["cues"])["stride"]
    return _record(
        "AutoContext",
        features=old["cues"],
        context=_record(
            "Context", step=stride, version=1, classes=old["context_classes"]
        ),
        neighborhood=old["pyramid"],
        n_classes=old["n_classes"],
        prior=old["prior"],
        stages=old["stages"],
        offsets=None,
        frame_area=None,
        max_zoom=1.3,
        trust=0.6,
        backbone=None,
        head=None,
        blends=_tuple(()),
    )


def _cues(old: Fields) -> Fields:
    stride, is_rgb = old["stride"], old["is_rgb"]
    names = {str(_scalar(name)) for name in old["names"]["tuple"]}
    groups = {
        "Color": {"n_bands": old["n_bands"], "is_lab": is_rgb, "chosen": _tuple(())},
        "Chroma": {"black_level": 8, "red_gain": 400, "green_gain": 300},
        "Texture": {
            "scales": _tuple(max(1, stride // 4) * n for n in (1, 2, 4)),
            "is_lab": is_rgb,
            "blur": 1.5,
            "edge_noise": 6,
            "line_noise": 8,
            "line_gain": 400,
            "gradient_gain": 16,
            "color_gain": 32,
            "ridge_gain": 7,
            "spot_gain": 10,
        },
        "Position": {},
    }
    used = (
        _record(name, step=stride, version=1, **fields)
        for name, fields in groups.items()
        if name.lower() in names and (is_rgb or name != "Chroma")
    )
    return _record("FeatureSet", groups=_tuple(used), stride=stride)


def _pyramid(old: Fields) -> Fields:
    stride, size = old["stride"], old["patch_size"]
    low, high = (round(end / stride) for end in (-(size // 2), (size - 1) // 2))
    offsets = np.rint(np.linspace(low, high, min(high - low + 1, 33)))
    return _record(
        "Neighborhood",
        stride=stride,
        patch_offsets=_tuple(map(int, offsets)),
        radius=old["radius"],
        n_boxes=old["n_boxes"],
        box_slots=9,
        overhang=1,
        min_steps=1.5,
        max_step=64,
        aspect=_tuple([1.0, 1.0]),
        depth_slots=5,
        max_slices=None,
    )


def _stage(old: Fields) -> Fields:
    rate = _scalar(old.pop("learning_rate"))
    return _record("Stage", **old, zero=128, vote_unit=rate and float(rate * 3 / 127))


def _image_prior(old: Fields) -> Fields:
    moments = _record(
        "Moments", max_planes=63, max_side=256, window=64, n_windows=9, step=2, blur=3
    )
    constants = {"least_variance": 0.005, "resolution": 32, "floor": 0.1, "power": 2}
    return _record("ImagePrior", **old, moments=moments, **constants)


def _frame(old: Fields) -> Fields:
    radius = old.pop("radius")
    shares = _tuple([1, 0.5] if radius else [1])
    boxes = _record(
        "GridBoxes", radius=radius, shares=shares, n_rows=4, n_cols=8, min_side=64
    )
    return _record("ImageGrid", **old, boxes=boxes)


def _votes(old: Fields) -> Fields:
    by_margin = _scalar(_fields(old["voters"])["by_margin"])
    sharpness = 4 + 2.5 * math.log(_scalar(old["n_places"])) if by_margin else 1
    voters = old.pop("voters")
    tables = _tuple([_record("VoteTable", **old)])
    return _record(
        "Votes",
        voters=voters,
        tables=tables,
        owners=None,
        gain=None,
        sharpness=sharpness,
    )


def _recognizer(attributes: Fields) -> Fields:
    pans = [(0, n / 20) for n in (-1, 1, -2, 2, -3, 3, -4, 4)] + [(-0.08, 0), (0.08, 0)]
    panning = _record(
        "Panning", pans=_tuple(map(_tuple, pans)), scout_step=6, trust=0.85, follow=True
    )
    return _record(
        "Recognizer",
        grid=attributes.pop("_frame"),
        votes=attributes.pop("_votes"),
        normalizer=attributes.pop("_normalizer"),
        detail=None,
        gallery=None,
        matcher=None,
        panning=panning if _scalar(attributes.pop("_augmented")) else None,
        reorders=False,
    )


def _refinement(is_rgb: bool) -> Fields:
    return _record(
        "Refinement",
        as_hsv=is_rgb,
        bands=None,
        reach_factor=1,
        strictness=1,
        plain_share=0.2 if is_rgb else 0.6,
        weight=1 if is_rgb else 4,
        max_steps=7,
        least_vote=0.01,
        squarings=3,
        lightness_deviation=34,
        chroma_deviation=17,
        deviation=1,
        stranger=0.4,
        doubt=0.04,
    )


def _layout_method() -> Fields:
    size = _record("WorkingSize", shorter_side=240, max_aspect=4, cell=6, grain=3)
    colors = _record(
        "PhotoColors",
        white_percentile=98,
        white_step=4,
        max_gain=3,
        lightness_bin=16,
        chroma_bin=4,
        chroma_weight=2,
        reach=10,
        contrast=22,
    )
    edges = _tuple([-75, -50, -30, -17, -9, -3, 3, 9, 17, 30, 50, 75])
    slopes = _record("EdgeSlopes", bin_edges=edges, noise=200)
    return _record("LayoutMethod", size=size, colors=colors, slopes=slopes)


def _oriented_gradients() -> Fields:
    return _record(
        "OrientedGradients",
        n_orientations=8,
        step=2,
        blur=3,
        steepest=63,
        compression=0.5,
        tuning=1.2,
        mean_level=40,
    )


def _superpixel_settings() -> Fields:
    return _record(
        "SuperpixelSettings",
        working_pixels=2**17,
        supersampling=4,
        max_superpixels=2000,
        merge_scale=100,
        merge_sigma=0.8,
        texture_sigma=1.0,
        bar_gain=1.5,
        n_positions=32,
        tail=0.1,
        edge_sigma=1.2,
        weak_edge=0.06,
        strong_edge=0.15,
        shortest_line=8,
        lines_across=18,
        max_lines=100,
        n_orientations=12,
        n_bearings=8,
        far=0.5,
        very_far=2.0,
        parallel=math.pi / 8,
        convergent=math.radians(2),
    )


RECORDS: dict[str, Callable[[Fields], Fields]] = {
    "Cascade": _cascade,
    "Cues": _cues,
    "Forest": lambda old: _record("Forest", **old),
    "Frame": _frame,
    "ImagePrior": _image_prior,
    "Normalizer": lambda old: _record(
        "ContrastNormalizer", **old, wide=0.37, narrow=0.08, spread=32
    ),
    "Pyramid": _pyramid,
    "Stage": _stage,
    "ValueRange": lambda old: _record(
        "ValueRange",
        **{name: old[name] for name in old if name != "accepts_grey"},
        curved=_tuple([]),
        knots=None,
        dimmest=None,
        fill_reach=48,
        fill_level=128,
    ),
    "Voters": lambda old: _record("Voters", **old, firm_only=False),
    "Votes": _votes,
}
