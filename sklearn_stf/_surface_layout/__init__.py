"""Hoiem, Efros and Hebert's surface layout method, as a trainable segmenter."""

from ._classifier import SurfaceLayoutClassifier

__all__ = ["SurfaceLayoutClassifier"]
