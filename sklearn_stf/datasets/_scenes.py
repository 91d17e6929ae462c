"""Rendered street scenes with exact labels."""

from numbers import Integral

import numpy as np
from sklearn.utils import Bunch

from .._estimators._geometry._model import SURFACES
from .._estimators._params import draw_seed
from ._render import Camera, Panel, render
from ._street import make_street
from ._textures import rgb
from ._weather import WEATHERS, photograph

# A building's surface depends on the camera.
SURFACE_OF = {
    "sky": "sky",
    "building": None,
    "road": "ground",
    "pavement": "ground",
    "grass": "ground",
    "tree": "porous",
    "car": "solid",
    "person": "solid",
    "pole": "solid",
}
TARGET_NAMES = list(SURFACE_OF)
FRONTAL_ANGLE = np.radians(30)


def make_scenes(
    n_scenes: int = 20,
    *,
    n_places: int | None = None,
    shape: tuple[int, int] = (120, 160),
    random_state: int | np.random.RandomState | None = None,
) -> Bunch:
    """Render street scenes with exact semantic, surface and place labels.

    Streets, alleys, corners and frontal facades are seen through a perspective
    camera of varied direction and focal length. Walls take their colour and light
    regardless of the side that they face.

    Parameters
    ----------
    n_scenes : int, default=20
        Number of images.
    n_places : int, default=None
        Number of different streets. The scenes cycle through them, each round in
        the next of five weathers, with a slightly moved camera and other cars and
        people. With None, every scene is a place of its own, and the weather
        changes from each scene to the next.
    shape : tuple of int, default=(120, 160)
        Height and width of the images, in pixels.
    random_state : int, RandomState instance or None, default=None
        Pass an int for the same scenes at every call. Raising `n_scenes` then only
        appends scenes, and scaling `shape` only changes their resolution.

    Returns
    -------
    sklearn.utils.Bunch
        With these attributes.

        data : ndarray of shape (n_scenes, height, width, 3), dtype uint8
            RGB images.
        target : ndarray of shape (n_scenes, height, width), dtype int16
            What lies behind each pixel's centre, as an index into `target_names`.
        target_names : list of str
            Sky, building, road, pavement, grass, tree, car, person and pole.
        surfaces : ndarray of shape (n_scenes, height, width), dtype int16
            The geometric class of each pixel, as an index into `surface_names`.
        surface_names : list of str
            Ground, left, center, right, porous, solid and sky. A wall within 30
            degrees of facing the camera is "center". A "left" wall faces left, so
            it usually stands on the image's right.
        places : ndarray of shape (n_scenes,)
            The street that each image shows, counted from 0.
        weather : ndarray of str of shape (n_scenes,)
            "sun", "overcast", "dusk", "fog" or "snow".

    Examples
    --------
    >>> from sklearn_stf.datasets import make_scenes
    >>> scenes = make_scenes(4, n_places=2, random_state=0)
    >>> scenes.data.shape, scenes.target.shape
    ((4, 120, 160, 3), (4, 120, 160))
    >>> scenes.places.tolist()
    [0, 1, 0, 1]
    >>> scenes.weather.tolist()
    ['sun', 'sun', 'overcast', 'overcast']
    """
    if not _is_count(n_scenes):
        raise ValueError(f"n_scenes must be a positive int, got {n_scenes!r}.")
    if n_places is not None and not (_is_count(n_places) and n_places <= n_scenes):
        raise ValueError(
            f"n_places must be None or an int from 1 to n_scenes={n_scenes}, "
            f"got {n_places!r}."
        )
    if np.shape(shape) != (2,) or not all(map(_is_count, shape)):
        raise ValueError(f"shape must be two positive ints, got {shape!r}.")

    seed = draw_seed(random_state)
    order = np.arange(n_scenes)
    days, places = (order, order) if n_places is None else np.divmod(order, n_places)
    weathers = np.array(list(WEATHERS))[days % len(WEATHERS)]
    data = np.empty((n_scenes, *shape, 3), np.uint8)
    target, surfaces = np.empty((2, n_scenes, *shape), np.int16)
    for i in range(n_scenes):
        weather = WEATHERS[weathers[i]]
        place = np.random.default_rng([seed, 0, int(places[i])])
        visit = np.random.default_rng([seed, 1, i])
        panels, camera = make_street(place, visit, rgb(*weather.foliage))
        view = render(panels, camera, shape)
        data[i] = photograph(view, weather, visit)
        target[i], surfaces[i] = _labels(panels, view.normals, camera)[:, view.panel]
    return Bunch(
        data=data,
        target=target,
        target_names=list(TARGET_NAMES),
        surfaces=surfaces,
        surface_names=list(SURFACES),
        places=places,
        weather=weathers,
    )


def _is_count(value: object) -> bool:
    return isinstance(value, Integral) and int(value) > 0


def _labels(panels: list[Panel], normals: np.ndarray, camera: Camera) -> np.ndarray:
    """Return the class and the surface of each panel, and last those of the sky."""
    right, _, ahead = camera._replace(pitch=0, roll=0).axes() @ normals.T
    frontal = -ahead > np.cos(FRONTAL_ANGLE)
    walls = np.select([frontal, right < 0], ["center", "left"], "right").tolist()
    kinds = [panel.kind for panel in panels] + ["sky"]
    surfaces = [SURFACE_OF[kind] or walls[i] for i, kind in enumerate(kinds)]
    return np.array(
        [list(map(TARGET_NAMES.index, kinds)), list(map(SURFACES.index, surfaces))]
    )
