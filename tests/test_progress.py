import pytest

from sklearn_stf import SemanticTextonForestClassifier, show_progress
from sklearn_stf.datasets import make_scenes


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_bars_appear_only_inside_the_context(capsys, n_jobs):
    scenes = make_scenes(3, shape=(24, 32), random_state=0)
    forest = SemanticTextonForestClassifier(4, n_jobs=n_jobs, random_state=0)
    with show_progress():
        shown = forest.fit(scenes.data, scenes.target).predict(scenes.data)
    bars = capsys.readouterr().err
    assert "Growing trees" in bars
    assert "Predicting:" in bars

    silent = forest.fit(scenes.data, scenes.target).predict(scenes.data)
    assert capsys.readouterr() == ("", "")
    assert (shown == silent).all()
