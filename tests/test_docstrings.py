import inspect
import re
from importlib import import_module

import pytest
from models import every_model, fitted
from numpydoc.docscrape import NumpyDocString

MODULES = ["", ".datasets", ".io", ".metrics", ".plot"]


def public_objects():
    for module in (import_module(f"sklearn_stf{name}") for name in MODULES):
        for name in module.__all__:
            yield pytest.param(owner := getattr(module, name), id=name)
            for key, member in inspect.getmembers(owner, inspect.isroutine):
                is_ours = (getattr(member, "__module__", "") or "").startswith(
                    "sklearn_stf"
                )
                if is_ours and not key.startswith("_"):
                    yield pytest.param(member, id=f"{name}.{key}")


def section(thing, title):
    """Map each name in a section of a docstring to its type."""
    entries = NumpyDocString(inspect.getdoc(thing))[title]
    return {n.strip("*\\ "): e.type for e in entries for n in e.name.split(",")}


@pytest.mark.parametrize("thing", list(public_objects()))
def test_docstring_matches_signature(thing):
    assert inspect.getdoc(thing)
    parameters = dict(inspect.signature(thing).parameters)
    parameters.pop("self", None)
    documented = section(thing, "Parameters")
    assert list(documented) == list(parameters)
    for name, text in documented.items():
        default = parameters[name].default
        if isinstance(default, str | int | float | tuple):
            stated = re.search(r"default=(.+)", text)
            assert stated, f"{name} has an undocumented default"
            assert eval(stated[1], {}) == default, name


@every_model
def test_fitted_attributes_are_documented(name):
    model = fitted(name)
    optional = {"feature_names_in_", "target_names_in_"}
    documented = set(section(type(model), "Attributes")) - optional
    public = {key for key in vars(model) if re.fullmatch(r"[a-z].*_", key)}
    assert public <= documented
    assert all(hasattr(model, key) for key in documented)
    assert ">>>" in type(model).__doc__
