"""The forms of one picture: grey as one channel or three, and with or without alpha."""

from ._formats import NO_VOLUMES, is_alpha, is_grey
from ._images import MIN_SIDE, MOVE_AXIS, Images
from ._source import Source


def match_channels(
    image: Source, n_channels: int, is_rgb: bool, images: Images, name: str
) -> Source:
    """Give one of ``images`` the channels of a model, if it is the same picture."""
    found, advice = image.n_channels, "All images must have the same channels, last."
    if found == 1 and images.stack is not None and len(images) in (3, 4):
        advice = f"X may be one image. {MOVE_AXIS} Pass grey images as a list."
    elif found <= 4:
        n_colors = found - _has_alpha(image)
        if n_colors == n_channels in (1, 3):
            return image.with_channels([*range(n_channels)])
        if n_colors == 1 and is_rgb:
            return image.with_channels([0, 0, 0])
        if (n_colors, n_channels) == (3, 1) and is_grey(image.read()[..., :3]):
            return image.with_channels([0])
    if image.shape[-2] == n_channels > 1:
        advice = MOVE_AXIS
    elif (found, n_channels) == (4, 3):
        advice = "If the fourth is alpha, drop it."
    elif found >= MIN_SIDE and images.n_axes == 2:
        advice = f"{advice} {NO_VOLUMES}"
    raise ValueError(
        f"Expected {n_channels} channel(s), but {name} has {found}: its shape is "
        f"{(*image.shape, found)}. {advice}"
    )


def _has_alpha(image: Source) -> bool:
    if image.n_channels not in (2, 4):
        return False
    last = image.read()[..., -1]
    return is_alpha(last) and (image.n_channels == 4 or bool(last.any()))
