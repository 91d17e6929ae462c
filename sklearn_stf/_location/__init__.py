"""Place recognition with a forest on whole frames."""

from ._classifier import LocationForestClassifier

__all__ = ["LocationForestClassifier"]
