"""Geometric context: the packaged layout model, and the transformer that applies it."""
