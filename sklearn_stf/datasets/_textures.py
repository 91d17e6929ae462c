"""Procedural textures, each averaged over the pixel so that distance cannot alias."""

from colorsys import hsv_to_rgb
from functools import cache

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from ._render import Spots, Texture

NOISE_SIZE = 256
NOISE_LEVELS = 8


def rgb(red: float, green: float, blue: float) -> np.ndarray:
    """Return a colour as a column, which broadcasts over spots."""
    return np.array([[red], [green], [blue]], np.float32)


def pigment(rng: Generator, saturation: float = 0.6) -> np.ndarray:
    """Draw a colour, most often an earthy one."""
    hue = rng.normal(0.07, 0.04) % 1 if rng.random() < 0.7 else rng.random()
    return rgb(*hsv_to_rgb(hue, saturation * rng.random(), rng.uniform(0.35, 0.95)))


def mix(below: np.ndarray, above: ArrayLike, share: ArrayLike) -> np.ndarray:
    """Blend linearly from ``below`` to ``above``."""
    return below + (above - below) * share


def stripes(x: np.ndarray, dx: np.ndarray, period: float, duty: float) -> np.ndarray:
    """Return the share of ``x ± dx / 2`` that stripes cover, one amid each period."""

    def integral(t: np.ndarray) -> np.ndarray:
        whole = np.floor(t)
        return whole * duty + np.minimum(t - whole, duty)

    start, half = x / period - (1 - duty) / 2, dx * (0.5 / period) + 1e-3
    return (integral(start + half) - integral(start - half)) / (2 * half)


def band(x: np.ndarray, dx: np.ndarray, low: float, high: float) -> np.ndarray:
    """Return the share of ``x ± dx / 2`` that lies between ``low`` and ``high``."""
    inside = np.minimum(x + dx / 2, high) - np.maximum(x - dx / 2, low)
    return np.maximum(inside, 0) / dx


@cache
def _noise_pyramid() -> np.ndarray:
    """Return a tile of fractal noise, blurred twice as much at each level."""
    shape = NOISE_SIZE, NOISE_SIZE
    down, across = np.fft.fftfreq(NOISE_SIZE), np.fft.rfftfreq(NOISE_SIZE)
    frequency = np.hypot(down[:, None], across)
    spectrum = np.fft.rfft2(np.random.default_rng(0).normal(size=shape))
    spectrum *= frequency / (frequency + 0.005) ** 2.3
    blur = 2.0 ** np.arange(NOISE_LEVELS)[:, None, None]
    levels = np.fft.irfft2(spectrum * np.exp(-2 * (blur * frequency) ** 2))
    return (levels / levels[0].std()).astype(np.float32)


def noise(u: np.ndarray, v: np.ndarray, level: np.ndarray | int = 0) -> np.ndarray:
    """Look up noise of about unit variance, at coordinates that count its grains."""
    i, j = (np.floor(x).astype(np.int32) & (NOISE_SIZE - 1) for x in (u, v))
    return _noise_pyramid().take((level * NOISE_SIZE + i) * NOISE_SIZE + j)


def mottle(spots: Spots, grain: float, seed: float, stretch: float = 1) -> np.ndarray:
    """Return noise with grains of the given size, ``stretch`` times as tall."""
    u, v, du, dv = spots
    level = np.log2(du * dv / (grain * grain * stretch)) / 2
    level = level.clip(0, NOISE_LEVELS - 1).astype(np.int32)
    return noise(u / grain + seed, v / (grain * stretch) + seed / 7, level)


def plain(colour: np.ndarray) -> Texture:
    """Return one flat colour."""
    return lambda spots: colour


def rough(rng: Generator, colour: np.ndarray, grain: float, contrast: float) -> Texture:
    """Return a mottled colour, for asphalt, grass, bark and leaves."""
    seed = rng.uniform(0, 2000)
    return lambda spots: colour * (1 + contrast * mottle(spots, grain, seed))


def masonry(rng: Generator, colour: np.ndarray) -> Texture:
    """Return stained plaster, siding, planks, bricks or slabs."""
    patterns = ["plaster", "siding", "planks", "bricks"]
    pattern = rng.choice(patterns, p=[0.3, 0.17, 0.06, 0.47])
    course = 0.08 * 8 ** rng.random()
    length = course * rng.uniform(1.2, 3.5)
    joint, relief = rng.uniform(0.06, 0.25), rng.uniform(-0.65, 0.35)
    unevenness, bond = rng.uniform(0, 0.2), 0.5 * (rng.random() < 0.8)
    grain, stretch = rng.uniform(0.015, 0.06), 4 ** rng.uniform(-0.5, 1)
    stain = (0.015 + 0.15 * rng.random() ** 3) * (0.7 + 0.5 * pigment(rng))
    seed = rng.uniform(0, 2000)

    def texture(spots: Spots) -> np.ndarray:
        u, v, du, dv = spots
        tone: np.ndarray | float = 1.0
        if pattern == "siding":
            tone = 1 + relief * (1 - stripes(v, dv, course, 1 - joint))
        elif pattern == "planks":
            tone = 1 + relief * (1 - stripes(u, du, course, 1 - joint))
        elif pattern == "bricks":
            row = np.floor(v / course)
            u = u + row * (bond * length)
            face = stripes(v, dv, course, 1 - joint)
            face *= stripes(u, du, length, 1 - joint * course / length)
            shade = noise(np.floor(u / length) * 37, row * 59)
            shade /= 1 + du / length + dv / course
            tone = 1 + relief * (1 - face) + unevenness * shade
        return colour * tone * (1 + stain * mottle(spots, grain, seed, stretch))

    return texture


def facade(rng: Generator, height: float) -> Texture:
    """Return a wall with some of: windows, ledges, a plinth, shops and drainpipes."""
    colour = pigment(rng)
    wall = masonry(rng, colour)
    trim = mix(colour, pigment(rng, 0.3) * rng.uniform(0.3, 1.3), rng.uniform(0.4, 1))
    glass = mix(rgb(0.05, 0.06, 0.08), rgb(0.45, 0.58, 0.7), rng.random() ** 2)
    accent = pigment(rng, 0.9) * rng.uniform(0.4, 1)
    storey, bay = rng.uniform(2.5, 3.8), rng.uniform(1.3, 4)
    wide, tall = 0.25 + 0.65 * rng.random() ** 2, rng.uniform(0.35, 0.7)
    border, base = rng.uniform(0, 0.12), rng.uniform(0.3, 1.3)
    odds = [0.8 * (height > 4), 0.5, 0.45, 0.45, 0.3 * (height > 4), 0.3]
    windows, panes, ledges, plinth, shops, pipes = rng.random(6) < odds
    gaps = rng.uniform(-2.5, 0.3)

    def texture(spots: Spots) -> np.ndarray:
        u, v, du, dv = spots
        out = wall(spots)
        if plinth:
            out = mix(out, out * accent, band(v, dv, -9, base))
        if ledges:
            out = mix(out, trim, 1 - stripes(v, dv, storey, 0.92))
            out *= 1 - 0.4 * (1 - stripes(v + 0.18, dv, storey, 0.96))
        if windows:
            luck = noise(np.floor(u / bay) * 41 + 99 * bay, np.floor(v / storey) * 67)
            there = (luck > gaps) * band(v, dv, -9, height // storey * storey)
            frame = stripes(u, du, bay, wide + border * 0.8)
            frame *= stripes(v, dv, storey, tall + border)
            pane = stripes(u, du, bay, wide) * stripes(v, dv, storey, tall)
            if panes:
                pane *= 1 - stripes(u, du, bay, 0.03)
                pane *= 1 - stripes(v - 0.2, dv, storey, 0.025)
            out += there * (
                (frame - pane) * (trim - out) + pane * (glass * (1 + luck / 3) - out)
            )
        if shops:
            front = stripes(u, du, 1.7 * bay, 0.75) * band(v, dv, base / 3, 2.4)
            out = mix(out, glass * (1 + 0.2 * mottle(spots, 0.08, bay)), front)
            sign = stripes(u, du, 3.4 * bay, 0.85) * band(v, dv, 2.5, 3.1)
            out = mix(out, accent, sign)
        if pipes:
            out *= 0.5 + 0.5 * stripes(u, du, 3 * bay, 1 - 0.05 / bay)
        return mix(out, trim * 0.7, band(v, dv, height - 0.3, height))

    return texture


def road(rng: Generator, width: float) -> Texture:
    """Return cobbles or asphalt, with a dashed line if two cars can pass."""
    colour = mix(rgb(0.3, 0.3, 0.32), pigment(rng, 0.3), 0.4 * rng.random())
    if rng.random() < (0.6 if width < 5 else 0.1):
        return masonry(rng, 1.2 * colour)
    asphalt = rough(rng, colour, 0.04, rng.uniform(0.03, 0.12))

    def texture(spots: Spots) -> np.ndarray:
        u, v, du, dv = spots
        line = band(u - width / 2, du, -0.08, 0.08) * stripes(v, dv, 6, 0.5)
        return mix(asphalt(spots), 0.85, line * (width > 5))

    return texture
