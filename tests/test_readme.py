import re
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import pytest
from PIL import Image

ROOT = Path(__file__).parents[1]
README = (ROOT / "README.rst").read_text(encoding="utf-8")
SEGMENTING, LOCATING = map(
    dedent, re.findall(r"code-block:: python\n((?:\n|   .*\n)+)", README)
)


@pytest.fixture
def run_python(tmp_path, monkeypatch):
    monkeypatch.setenv("MPLBACKEND", "agg")
    return lambda *args: subprocess.check_output(
        [sys.executable, *args], cwd=tmp_path, text=True
    )


def count_colors(path):
    with Image.open(path) as picture:
        return len(picture.getcolors(2**24))


def test_the_quick_start_s_search_matters(run_python, tmp_path):
    script = re.search(r"&& python (examples/\S+)", README)[1]
    scores = [*map(float, re.findall(r" (0\.\d+)$", run_python(ROOT / script), re.M))]
    assert min(scores) + 0.2 < max(scores)
    assert count_colors(tmp_path / "quick_start.png") > 1000


def test_segmenting_saves_a_picture(run_python, tmp_path):
    run_python("-c", SEGMENTING)
    assert count_colors(tmp_path / "labels.png") > 500


def test_locating_prints_what_its_comment_says(run_python):
    assert run_python("-c", LOCATING).strip() == LOCATING.rpartition("# ")[2].strip()


def test_links_lead_to_files():
    targets = re.findall(r"<(\S+)>`_", README) + re.findall(r"image:: (\S+)", README)
    assert [target for target in targets if not (ROOT / target).exists()] == []
