"""A ray caster for flat panels. Lengths are metres; x and y are level and z is up."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

NEAR = 0.05  # nothing closer to the lens is drawn


class Spots(NamedTuple):
    """Where rays hit a panel, along its two edges, and a pixel's extent there."""

    u: np.ndarray
    v: np.ndarray
    du: np.ndarray
    dv: np.ndarray


Texture = Callable[[Spots], np.ndarray]  # RGB in 0..1, broadcastable to (3, n_spots)
Outline = Callable[[np.ndarray, np.ndarray], np.ndarray]


class Panel(NamedTuple):
    """A rectangle, visible from the side on which ``across`` runs left to right."""

    kind: str
    corner: ArrayLike
    across: ArrayLike
    up: ArrayLike
    texture: Texture
    outline: Outline | None = None  # the part that exists, given u and v


class Camera(NamedTuple):
    """A pinhole that looks along y, until turned right by ``yaw`` (in radians)."""

    x: float
    y: float
    z: float
    yaw: float
    pitch: float
    roll: float
    focal: float  # as a share of the image's longer side

    def axes(self) -> np.ndarray:
        """Return the image's right and down, and the line of sight, as rows."""
        angles = self.yaw, self.pitch, self.roll
        (sy, sp, sr), (cy, cp, cr) = np.sin(angles), np.cos(angles)
        level = [[cy, -sy, 0], [sy * sp, cy * sp, -cp], [sy * cp, cy * cp, sp]]
        return np.array([[cr, sr, 0], [-sr, cr, 0], [0, 0, 1]]) @ np.array(level)


class View(NamedTuple):
    """What each pixel sees, before any light falls on it."""

    panel: np.ndarray  # (H, W) position in the list of panels, -1 for none
    depth: np.ndarray  # (H, W)
    colour: np.ndarray  # (3, H, W)
    normals: np.ndarray  # (n_panels, 3)
    rays: np.ndarray  # (3, H, W)


def render(panels: list[Panel], camera: Camera, shape: tuple[int, int]) -> View:
    """Find the nearest panel behind the centre of each pixel, and its colour."""
    height, width = shape
    focal = camera.focal * max(shape)
    lens = [[focal, 0, (width - 1) / 2], [0, focal, (height - 1) / 2], [0, 0, 1]]
    projection = lens @ camera.axes()
    rows, columns = np.indices(shape, dtype=np.float32, sparse=True)

    frames = np.array([(p.across, p.up, p.corner) for p in panels], dtype=float)
    frames[:, 2] -= camera[:3]
    sizes = np.linalg.norm(frames[:, :2], axis=2)
    windows = _windows(frames @ projection.T, shape)
    frames[:, :2] /= sizes[..., None]
    normals = np.cross(frames[:, 0], frames[:, 1])
    facing = (normals * frames[:, 2]).sum(axis=1) < -1e-6
    drawn = np.flatnonzero(facing & (windows[:, 0] < windows[:, 1]).all(axis=1))
    # Each maps a pixel (column, row, 1) to (u, v, 1) / depth on its panel.
    homographies = np.linalg.inv(projection @ frames[drawn].mT).astype(np.float32)

    index = np.full(shape, -1)
    nearness, us, vs = np.zeros((3, *shape), np.float32)
    for i, h in zip(drawn, homographies, strict=True):
        (left, top), (right, bottom) = windows[i]
        box = np.s_[top:bottom, left:right]
        u, v, w = _transform(h, columns[:, left:right], rows[top:bottom])
        hit = w > nearness[box]
        if not hit.any():
            continue
        depth = 1 / np.maximum(w, 1e-6)
        u, v = u * depth, v * depth
        hit &= (u >= 0) & (u <= float(sizes[i, 0]))
        hit &= (v >= 0) & (v <= float(sizes[i, 1]))
        if outline := panels[i].outline:
            hit[hit] = outline(u[hit], v[hit])
        for buffer, value in (index, i), (nearness, w), (us, u), (vs, v):
            np.copyto(buffer[box], value, where=hit)

    # Textures cost the most, so they wait until it is known what stays visible.
    depth = 1 / np.maximum(nearness, 1e-6)
    colour = np.zeros((3, height * width), np.float32)
    seen = np.bincount(index.ravel() + 1, minlength=len(panels) + 1)[drawn + 1] > 0
    for i, h in zip(drawn[seen], homographies[seen], strict=True):
        pixels = np.flatnonzero(index == i)
        u, v, z = us.take(pixels), vs.take(pixels), depth.take(pixels)
        du = z * (abs(h[0, 0] - u * h[2, 0]) + abs(h[0, 1] - u * h[2, 1]))
        dv = z * (abs(h[1, 0] - v * h[2, 0]) + abs(h[1, 1] - v * h[2, 1]))
        colour[:, pixels] = panels[i].texture(Spots(u, v, du, dv))

    rays = _transform(np.linalg.inv(projection).astype(np.float32), columns, rows)
    return View(index, depth, colour.reshape(3, *shape), normals, rays)


def _transform(matrix: np.ndarray, columns: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Multiply ``matrix`` with (column, row, 1) over a grid of pixels."""
    a, b, c = matrix.T[..., None, None]
    return a * columns + (b * rows + c)


def _windows(frames: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """Bound projected panels by ((left, top), (right, bottom)), in whole pixels."""
    corners = np.array([[0, 0, 1], [1, 0, 1], [1, 1, 1], [0, 1, 1]]) @ frames
    # An edge that passes the lens ends, for the image, where it crosses NEAR.
    edges = np.roll(corners, 1, axis=1) - corners
    rise = edges[..., 2:]
    share = (NEAR - corners[..., 2:]) / np.where(rise == 0, np.inf, rise)
    points = np.hstack([corners, corners + share.clip(0, 1) * edges])
    ahead = points[..., 2:] > NEAR / 2
    pixels = points[..., :2] / np.maximum(points[..., 2:], NEAR / 2)
    first = pixels.min(axis=1, where=ahead, initial=np.inf)
    last = pixels.max(axis=1, where=ahead, initial=-np.inf)
    bounds = np.stack([np.ceil(first), np.floor(last) + 1], axis=1)
    return bounds.clip(0, shape[::-1]).astype(int)
