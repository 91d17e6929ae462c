"""The libraries of the extra ``backbone``, imported when they are first needed."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ..._utils import count_threads, import_extra


def library(name: str) -> Any:
    return import_extra(name, "backbone", "A pretrained network")


@contextmanager
def torch_threads(n_jobs: int | None) -> Iterator[Any]:
    """Give PyTorch, with the threads that ``n_jobs`` allows and not all the cores."""
    torch = library("torch")
    before = torch.get_num_threads()
    torch.set_num_threads(count_threads(n_jobs))
    try:
        yield torch
    finally:
        torch.set_num_threads(before)
