"""The plan of a random street, which runs along y, and a camera that stands in it."""

import numpy as np
from numpy.random import Generator

from . import _props
from ._render import Camera, Panel
from ._textures import masonry, mix, pigment, rgb, road, rough

# How far the camera moves between two visits, in each of its fields.
CAMERA_JITTER = 0.15, 0.4, 0.04, 0.02, 0.01, 0.008, 0.0


def make_street(
    place: Generator, visit: Generator, foliage: np.ndarray
) -> tuple[list[Panel], Camera]:
    """Draw what lasts from ``place``, and the traffic and camera shake from ``visit``.

    Every choice is as likely as its mirror image, so nothing but perspective tells
    a wall's side.
    """
    alley = place.random() < 0.33
    kerb = place.uniform(1.2, 2.8) if alley else place.uniform(3, 7)
    front = kerb + (0 if alley else place.uniform(1.5, 4))
    end = place.uniform(9, 35) if place.random() < 0.6 else place.uniform(35, 90)
    camera = _stand(place, kerb, alley)
    yaw = camera.yaw

    paving = masonry(place, mix(pigment(place, 0.4), 0.6, 0.5))
    grass = rough(place, mix(foliage, rgb(0.45, 0.55, 0.25), 0.35), 0.03, 0.13)
    verge = place.uniform(kerb + 1, front + 3)
    panels = [
        _props.floor("road", -kerb, kerb, 0.02, road(place, 2 * kerb)),
        _props.floor("pavement", -verge, verge, 0.01, paving),
        _props.floor("grass", -600, 600, 0, grass),
    ]
    for side in -1, 1:
        garden = 0 if alley or place.random() < 0.65 else place.uniform(4, 18)
        panels += _terrace(place, side, front + garden, end)
        if not alley:
            for y in place.uniform(4, end, place.integers(3) + 3 * (garden > 0)):
                x = side * (kerb + 1 + garden * place.random())
                panels += _props.tree(place, x, y, yaw, foliage)
        for y in place.uniform(3, end, place.integers(1 if alley else 3)):
            panels += _props.pole(place, side * (kerb + 0.3), y, yaw)

    # A block across the far end: square on, or showing its corner.
    size = place.uniform(12, 40), place.uniform(10, 20), place.uniform(5, 22)
    turn = place.normal(0, 0.1) if place.random() < 0.6 else place.uniform(-1, 1)
    reach = (size[0] * abs(np.sin(turn)) + size[1] * np.cos(turn)) / 2
    panels += _props.building(place, place.normal(0, 5), end + reach, size, turn)

    if not alley:
        slots = np.arange(4, min(end, 40) - 4, 5.5)
        for y in visit.permutation(slots)[: visit.integers(1, 4)]:
            panels += _props.car(visit, visit.choice([-1, 1]) * (kerb - 1), y)
    for y in visit.uniform(3.5, min(end, 20), visit.integers(4)):
        x = visit.choice([-1, 1]) * (front - visit.uniform(0.4, 1.2))
        panels += _props.person(visit, x, y, yaw)
    return panels, Camera(*(camera + visit.uniform(-1.5, 1.5, 7) * CAMERA_JITTER))


def _stand(rng: Generator, kerb: float, alley: bool) -> Camera:
    """Look down the street, at a slant to it, or across it from the far kerb."""
    view = 0 if alley else rng.choice(3, p=[0.42, 0.42, 0.16])
    side = rng.choice([-1, 1])
    yaw = side * rng.normal([0, 0.72, 1.45][view], 0.17)
    x = -side * kerb * (rng.uniform(0.5, 1) if view else rng.uniform(0, 0.6))
    height = 1.3 + 2 * rng.random() ** 4
    pitch, roll = rng.normal(0.07, 0.09), rng.normal(0, 0.015)
    return Camera(x, 0, height, yaw, pitch, roll, rng.uniform(0.6, 1.2))


def _terrace(rng: Generator, side: int, front: float, end: float) -> list[Panel]:
    """Return the buildings on one side, with setbacks, side streets and low walls."""
    panels = []
    skyline = 5 * 3.5 ** rng.random()
    y = rng.uniform(-20, -10)
    while y < end:
        width, length = rng.uniform(7, 14), rng.uniform(5, 18)
        low = rng.random() < 0.1
        height = rng.uniform(2, 3.5) if low else skyline * rng.uniform(0.7, 1.4)
        turn = rng.normal(0, 0.15) * (rng.random() < 0.25)
        setback = 2.5 * rng.random() ** 3 + abs(turn) * length / 2
        x = side * (front + setback + width / 2)
        panels += _props.building(rng, x, y + length / 2, (width, length, height), turn)
        y += length + rng.uniform(2, 12) * (rng.random() < 0.25)
    return panels
