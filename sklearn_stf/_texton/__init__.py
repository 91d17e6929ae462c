"""Semantic texton forests."""

from ._classifier import SemanticTextonForestClassifier

__all__ = ["SemanticTextonForestClassifier"]
