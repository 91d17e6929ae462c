"""Geometric context: the packaged layout model, and the transformer that applies it."""

from ._transformer import GeometricContextTransformer

__all__ = ["GeometricContextTransformer"]
