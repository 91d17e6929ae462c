"""``MIGRATIONS[n]`` turns the JSON of a model in format ``n`` into that of the next.

A migration imports nothing of the package and spells out every number, so that it means
the same however the code changes.
"""

from . import _from_1

MIGRATIONS = {1: _from_1.migrate}
