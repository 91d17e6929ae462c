"""The things that stand in a street, each as a list of panels."""

from itertools import pairwise

import numpy as np
from numpy.random import Generator

from ._render import Outline, Panel, Spots, Texture
from ._textures import band, facade, mix, noise, pigment, plain, rgb, rough

# From the rear bumper to the front one: distances, then heights.
CAR_PROFILE = np.array(
    [[0, 0.05, 0.7, 2.4, 3.1, 4.1, 4.2], [0.25, 0.95, 1.45, 1.45, 0.95, 0.8, 0.25]]
)


def floor(kind: str, left: float, right: float, z: float, texture: Texture) -> Panel:
    """Return a level strip that runs from horizon to horizon along y."""
    return Panel(kind, (left, -600, z), (right - left, 0, 0), (0, 1200, 0), texture)


def building(
    rng: Generator, x: float, y: float, size: tuple[float, float, float], turn: float
) -> list[Panel]:
    """Return four walls around (x, y), turned anticlockwise; two may have gables."""
    width, length, height = size
    texture = facade(rng, height)
    slope = rng.uniform(0.3, 0.8) * (height < 12 and rng.random() < 0.3)
    square = np.array([-1 - 1j, 1 - 1j, 1 + 1j, -1 + 1j, -1 - 1j]) / 2
    plan = square.real * width + 1j * square.imag * length
    corners = (complex(x, y) + plan * np.exp(1j * turn)).tolist()

    def gable(u: np.ndarray, v: np.ndarray) -> np.ndarray:
        return v < height + slope * np.minimum(u, length - u)

    walls = []
    for side, (start, end) in enumerate(pairwise(corners)):
        peak = slope * length / 2 * (side % 2)
        across = (end - start).real, (end - start).imag, 0
        corner, up = (start.real, start.imag, 0), (0, 0, height + peak)
        walls.append(
            Panel("building", corner, across, up, texture, gable if peak else None)
        )
    return walls


def cutout(
    kind: str,
    foot: tuple[float, float, float],
    size: tuple[float, float],
    yaw: float,
    texture: Texture,
    outline: Outline | None = None,
) -> Panel:
    """Return an upright panel that faces a camera of this ``yaw``."""
    across = size[0] * np.array([np.cos(yaw), -np.sin(yaw), 0])
    return Panel(kind, foot - across / 2, across, (0, 0, size[1]), texture, outline)


def tree(
    rng: Generator, x: float, y: float, yaw: float, foliage: np.ndarray
) -> list[Panel]:
    """Return a trunk and a ragged crown with holes in it."""
    radius, trunk = rng.uniform(1.2, 3), rng.uniform(1.2, 3)
    stretch, seed = rng.uniform(0.85, 1.4), rng.uniform(0, 256)
    leaves = rough(rng, foliage * (0.6 + 0.6 * pigment(rng)), 0.07, 0.3)
    bark = rough(rng, rgb(0.27, 0.2, 0.15), 0.02, 0.2)

    def outline(u: np.ndarray, v: np.ndarray) -> np.ndarray:
        spread = (u / radius - 1) ** 2 + (v / (stretch * radius) - 1) ** 2
        return spread < np.minimum(0.6 + 0.22 * noise(14 * u + seed, 14 * v), 1)

    def crown(spots: Spots) -> np.ndarray:
        return leaves(spots) * (0.6 + 0.4 * spots.v / (stretch * radius))

    size = 2 * radius, 2 * radius * stretch
    behind = x + 0.1 * np.sin(yaw), y + 0.1 * np.cos(yaw), 0
    return [
        cutout("tree", (x, y, trunk), size, yaw, crown, outline),
        cutout("tree", behind, (radius / 7, trunk + radius), yaw, bark),
    ]


def pole(rng: Generator, x: float, y: float, yaw: float) -> list[Panel]:
    """Return a thin post that carries a lamp or a sign."""
    height, head = rng.uniform(2.5, 6.5), (rng.uniform(0.3, 0.7), rng.uniform(0.2, 0.6))
    return [
        cutout("pole", (x, y, 0), (0.13, height), yaw, plain(0.4 * pigment(rng, 0.2))),
        cutout("pole", (x, y, height), head, yaw, plain(pigment(rng, 1))),
    ]


def person(rng: Generator, x: float, y: float, yaw: float) -> list[Panel]:
    """Return a standing figure."""
    height = rng.uniform(1.5, 1.9)
    skin = rgb(0.9, 0.68, 0.55) * rng.uniform(0.4, 1)
    clothes = 0.4 * pigment(rng), rgb(*rng.random(3) ** 2)
    colours = np.hstack([*clothes, skin, 0.25 * pigment(rng)])
    levels = height * np.array([0, 0.45, 0.5, 0.8, 0.85, 0.92, 0.97, 1])
    half_widths = [0.16, 0.19, 0.26, 0.25, 0.05, 0.11, 0.1, 0.04]

    def outline(u: np.ndarray, v: np.ndarray) -> np.ndarray:
        off = abs(u - 0.3)
        return (off < np.interp(v, levels, half_widths)) & (off > 0.06 - v / 12)

    def texture(spots: Spots) -> np.ndarray:
        return colours[:, np.searchsorted([0.48, 0.85, 0.96], spots.v / height)]

    return [cutout("person", (x, y, 0), (0.6, height), yaw, texture, outline)]


def car(rng: Generator, x: float, y: float) -> list[Panel]:
    """Return a car that reaches from ``y`` onwards, centred on ``x``."""
    paint = mix(rgb(*rng.random(3) ** 2), rng.random(), rng.random())
    glass, width = rgb(0.12, 0.16, 0.2), 1.75
    along, heights = CAR_PROFILE

    def from_axle(u: np.ndarray, v: np.ndarray) -> np.ndarray:
        return np.hypot(abs(u - 2.1) - 1.3, v - 0.33)

    def outline(u: np.ndarray, v: np.ndarray) -> np.ndarray:
        body = (v > 0.25) & (v < np.interp(u, along, heights))
        return body | (from_axle(u, v) < 0.34)

    def side(spots: Spots) -> np.ndarray:
        u, v, du, _ = spots
        window = (v > 0.95) & (v < np.interp(u, along, heights) - 0.09)
        out = mix(paint, glass, window * (1 - band(u, du, 1.55, 1.67)))
        wheel = from_axle(u, v)
        return np.where(wheel < 0.38, np.where(wheel < 0.17, 0.6, 0.06), out)

    def end(spots: Spots) -> np.ndarray:
        u, v, du, dv = spots
        lamps = band(abs(u - width / 2), du, 0.5, 0.82) * band(v, dv, 0.35, 0.52)
        return mix(mix(paint, 0.1, band(v, dv, -1, 0.16)), rgb(0.8, 0.15, 0.1), lamps)

    left, right = x - width / 2, x + width / 2
    shell = [end, plain(glass), plain(paint), plain(glass), plain(paint), end]
    panels = [
        Panel("car", (left, y + a, low), (width, 0, 0), (0, b - a, high - low), texture)
        for ((a, low), (b, high)), texture in zip(
            pairwise(CAR_PROFILE.T), shell, strict=True
        )
    ]
    shadow = plain(rgb(0.1, 0.1, 0.11))
    return [
        *panels,
        Panel("car", (right, y, 0), (0, 4.2, 0), (0, 0, 1.5), side, outline),
        # The other flank is the same picture, with its axes swapped to face outwards.
        Panel(
            "car",
            (left, y, 0),
            (0, 0, 1.5),
            (0, 4.2, 0),
            lambda spots: side(Spots(spots.v, spots.u, spots.dv, spots.du)),
            lambda u, v: outline(v, u),
        ),
        Panel("road", (left, y, 0.03), (width, 0, 0), (0, 4.2, 0), shadow),
    ]
