"""Tasks that all chunks of a Dask array need, such as the one that gives a model."""

from typing import Any
from uuid import uuid4

SHARED = "sklearn-stf-shared-"


def name_shared() -> str:
    """Return a new key for such a task."""
    return SHARED + uuid4().hex


def persist_shared(array: Any) -> Any:
    """Run them now, for an array that is then computed part by part.

    Each part would otherwise run them again, and send them to the workers again.
    """
    graph = getattr(array, "dask", None)
    names = [name for name in getattr(graph, "layers", ()) if SHARED in str(name)]
    if graph is None or not names:
        return array
    from dask.array import Array
    from dask.delayed import Delayed
    from dask.highlevelgraph import HighLevelGraph

    layers = {name: dict(Delayed(name, graph).persist().dask) for name in names}
    needs = {**graph.dependencies, **{name: set() for name in names}}
    graph = HighLevelGraph({**graph.layers, **layers}, needs)
    # Whatever a graph holds goes to the scheduler, needed or not.
    return Array(graph.cull_layers([array.name]), array.name, array.chunks, meta=array)
