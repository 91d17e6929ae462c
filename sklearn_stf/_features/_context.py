"""What the stage before predicts, for the next to probe: auto-context."""

import numpy as np

from ._group import FeatureGroup

PROBABILITY = "probability"


class Context(FeatureGroup):
    classes: np.ndarray  # positions among the segmenter's classes

    def _is_valid(self) -> bool:
        return self.classes.dtype.kind == "i" and self.classes.ndim == 1

    @property
    def names(self) -> list[str]:
        return [f"class {position}" for position in self.classes]

    @property
    def measures(self) -> list[str]:
        return [PROBABILITY] * len(self.classes)

    def compute(self, proba: np.ndarray) -> np.ndarray:
        """Return bytes, of which a root leaves more for the small probabilities."""
        chosen = proba[..., self.classes]
        return (np.sqrt(chosen, out=chosen) * 255).astype(np.uint8)
