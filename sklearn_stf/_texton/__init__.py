"""Semantic texton forests."""

from ._bag import BagOfSemanticTextons
from ._classifier import SemanticTextonForestClassifier

__all__ = ["BagOfSemanticTextons", "SemanticTextonForestClassifier"]
