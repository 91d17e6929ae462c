"""Relabelling by colour self-similarity."""

from ._relabeler import CSSRelabeler, css_relabel

__all__ = ["CSSRelabeler", "css_relabel"]
