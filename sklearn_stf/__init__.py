"""Randomized trees that label pixels, estimate layout and recognise places."""

__version__ = "0.1.0"
