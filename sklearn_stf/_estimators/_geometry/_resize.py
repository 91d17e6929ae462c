"""From a photo of any size to the model's size."""

import numpy as np

from ..._features import box_mean
from ..._utils import Record


class WorkingSize(Record):
    shorter_side: int = 240  # that of the training photos
    max_aspect: int = 4  # a longer panorama gets a shorter side, which bounds the time
    cell: int = 6  # pixels that the model classifies together: the forests' stride
    grain: int = 3  # and that its maps resolve, once they follow the photo's colours

    def standardize(self, photo: np.ndarray, n_jobs: int | None = 1) -> np.ndarray:
        """Resize bytes (H, W, C) to the model's scale, in a whole number of cells."""
        shape, most = np.array(photo.shape[:2]), self.max_aspect * self.shorter_side**2
        scale = min(self.shorter_side / shape.min(), np.sqrt(most / shape.prod()))
        n_cells = np.rint(shape * scale / self.cell).clip(1, most // self.cell**2)
        steps = shape / (n_cells * self.cell)
        half_widths = tuple(np.maximum(steps, 1) / 2)
        return box_mean(photo, tuple(steps), half_widths, n_jobs=n_jobs)
