"""Looking through Pipelines, frozen estimators and searches, by their public names."""

from typing import Any

from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.validation import check_is_fitted


def unwrap(estimator: Any) -> tuple[Pipeline | None, Any]:
    """Return what transforms the input, if anything does, and what then predicts."""
    steps = []
    while True:
        if isinstance(estimator, Pipeline):
            *before, estimator = (step for _, step in estimator.steps)
            steps += [step for step in before if step not in (None, "passthrough")]
        elif isinstance(estimator, FrozenEstimator):
            estimator = estimator.estimator
        elif hasattr(estimator, "best_estimator_"):
            estimator = estimator.best_estimator_
        else:
            break
    if not steps:
        return None, estimator
    # A Pipeline asks its last step if it is fitted, which a stateless one may deny.
    end = FunctionTransformer().set_output(transform="default")
    return make_pipeline(*steps, end), estimator


def innermost_segmenter(estimator: Any) -> Any:
    """Return the estimator whose ``ignore_label`` all that wrap it follow."""
    estimator = unwrap(estimator)[1]
    if hasattr(estimator, "estimator_") and not hasattr(estimator, "ignore_label"):
        return innermost_segmenter(estimator.estimator_)
    return estimator


def ignored_label(estimator: Any) -> int:
    """Return a fitted estimator's id for unlabelled pixels: -1 for a foreign model."""
    inner = innermost_segmenter(estimator)
    if hasattr(inner, "ignore_label"):
        check_is_fitted(inner)
    return getattr(inner, "ignore_label_", -1)
