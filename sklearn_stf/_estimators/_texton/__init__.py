"""Semantic texton forests."""
