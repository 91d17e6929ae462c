"""scikit-learn's own checks, on tables of one-pixel images.

The estimators that are not here run them in their own test modules.
"""

from models import classic, forest
from sklearn.utils.estimator_checks import parametrize_with_checks

from sklearn_stf import BagOfSemanticTextons, CSSRelabeler


@parametrize_with_checks(
    [forest(), classic(), CSSRelabeler(forest()), BagOfSemanticTextons(forest())]
)
def test_sklearn_checks(estimator, check):
    check(estimator)
