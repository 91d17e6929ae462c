"""Relabelling by colour self-similarity."""
