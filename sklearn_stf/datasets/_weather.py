"""Light, sky and air: what turns a view into a photograph."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from ._render import View
from ._textures import mix, noise

RGB = tuple[float, float, float]


class Weather(NamedTuple):
    """The look of one day."""

    zenith: RGB
    horizon: RGB
    cloud: RGB
    ambient: RGB
    sun: RGB
    foliage: RGB
    cloudiness: float  # 0 hides half the sky
    visibility: float  # metres
    snow: float = 0.0  # opacity on level surfaces


WEATHERS = {
    "sun": Weather(
        zenith=(0.25, 0.48, 0.88),
        horizon=(0.72, 0.84, 0.96),
        cloud=(0.98, 0.98, 0.98),
        ambient=(0.72, 0.75, 0.82),
        sun=(0.55, 0.5, 0.38),
        foliage=(0.27, 0.48, 0.15),
        cloudiness=-0.4,
        visibility=600,
    ),
    "overcast": Weather(
        zenith=(0.66, 0.69, 0.75),
        horizon=(0.86, 0.87, 0.89),
        cloud=(0.93, 0.93, 0.95),
        ambient=(0.84, 0.85, 0.87),
        sun=(0.14, 0.14, 0.14),
        foliage=(0.27, 0.42, 0.2),
        cloudiness=0.5,
        visibility=350,
    ),
    "dusk": Weather(
        zenith=(0.24, 0.29, 0.55),
        horizon=(0.96, 0.68, 0.48),
        cloud=(0.8, 0.55, 0.55),
        ambient=(0.52, 0.49, 0.58),
        sun=(0.5, 0.3, 0.1),
        foliage=(0.66, 0.42, 0.13),
        cloudiness=-0.2,
        visibility=450,
    ),
    "fog": Weather(
        zenith=(0.8, 0.82, 0.84),
        horizon=(0.8, 0.81, 0.82),
        cloud=(0.84, 0.85, 0.86),
        ambient=(0.8, 0.81, 0.82),
        sun=(0.08, 0.08, 0.08),
        foliage=(0.33, 0.42, 0.2),
        cloudiness=0.5,
        visibility=60,
    ),
    "snow": Weather(
        zenith=(0.55, 0.65, 0.8),
        horizon=(0.85, 0.88, 0.93),
        cloud=(0.9, 0.91, 0.94),
        ambient=(0.8, 0.83, 0.9),
        sun=(0.22, 0.2, 0.16),
        foliage=(0.46, 0.5, 0.47),
        cloudiness=0.3,
        visibility=220,
        snow=0.7,
    ),
}


def photograph(view: View, weather: Weather, rng: Generator) -> np.ndarray:
    """Light a view from a random side, and return it as (H, W, 3) bytes."""
    colours = np.array(weather[:5], np.float32)
    zenith, horizon, cloud, ambient, sun = colours[..., None, None]
    azimuth, elevation = rng.uniform(0, 2 * np.pi), rng.uniform(0.4, 1)
    towards_sun = np.cos(azimuth), np.sin(azimuth), np.tan(elevation)
    direct = np.maximum(view.normals @ towards_sun * np.cos(elevation), 0)
    snow = weather.snow * (view.normals[:, 2] > 0.9)
    direct, snow = np.array([direct, snow], np.float32).take(view.panel, axis=1)
    image = mix(view.colour, 1.0, snow) * (ambient + sun * direct)
    image = mix(horizon, image, np.exp(view.depth / -weather.visibility))

    sky = view.panel < 0
    x, y, z = view.rays[:, sky]
    z = abs(z)
    # Clouds lie on a ceiling that sags to the horizon, so they shrink with distance.
    scale, (u, v) = 60 / (z + 0.25), rng.uniform(0, 256, 2)
    cover = 0.5 + weather.cloudiness + 0.45 * noise(x * scale + u, y * scale + v, 2)
    clear = mix(horizon[:, 0], zenith[:, 0], np.minimum(2.2 * z, 1))
    image[:, sky] = mix(clear, cloud[:, 0], cover.clip(0, 1))

    image = _soften(image) * (255 * rng.uniform(0.9, 1.15))
    image += 4 * rng.random(view.panel.shape, np.float32) - 1.5  # sensor noise
    return np.moveaxis(image.clip(0, 255).astype(np.uint8), 0, -1)


def _soften(image: np.ndarray) -> np.ndarray:
    """Blur as a lens does, which smooths the steps along silhouettes."""
    image = np.pad(image, [(0, 0), (1, 1), (1, 1)], mode="edge")
    image = 0.74 * image[:, 1:-1] + 0.13 * (image[:, :-2] + image[:, 2:])
    return 0.74 * image[..., 1:-1] + 0.13 * (image[..., :-2] + image[..., 2:])
