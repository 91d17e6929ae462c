"""The model file. It knows no estimator: callers say which classes it may hold."""

from ._archive import read_model, write_model
