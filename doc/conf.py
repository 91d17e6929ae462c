"""Sphinx configuration. The build needs no network."""

import re
from pathlib import Path

from docutils import nodes
from docutils.utils.math.latex2mathml import tex2mathml
from sphinx.util.logging import get_node_location
from sphinx_gallery.sorting import ExplicitOrder

import sklearn_stf

project = "sklearn-stf"
copyright = "The sklearn-stf developers"
release = sklearn_stf.__version__

extensions = [
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx.ext.doctest",
    "numpydoc",
    "sphinx_gallery.gen_gallery",
]
exclude_patterns = ["_build", "_templates"]
templates_path = ["_templates"]
default_role = "py:obj"
smartquotes = False
toc_object_entries_show_parents = "hide"

autodoc_typehints = "none"
numpydoc_show_class_members = False

html_theme = "pydata_sphinx_theme"
html_title = project
html_math_renderer = "mathml"
html_show_sourcelink = False
html_static_path = ["_static"]
html_css_files = ["custom.css"]
html_theme_options = {"header_links_before_dropdown": 7, "navbar_align": "left"}
html_sidebars = {
    page: []
    for page in ["architecture", "benchmarks", "changelog", "methods", "model_card"]
}

index = Path(__file__).parents[1] / "examples/index.rst"
listed = re.findall(r"^   \.\./examples/(\w+\.py)", index.read_text(), re.MULTILINE)
sphinx_gallery_conf = {
    "minigallery_sort_order": ExplicitOrder([*listed, "*"]),
    "examples_dirs": "../examples",
    "gallery_dirs": "auto_examples",
    "backreferences_dir": "generated/backreferences",
    "doc_module": "sklearn_stf",
    "download_all_examples": False,
    "remove_config_comments": True,
    "write_computation_times": False,
    "thumbnail_size": (560, 300),
    "copyfile_regex": r".*index\.rst",  # which has the sections
    "ignore_pattern": r"(search|places_by)_\w+\.py",  # these need more
}


def write_mathml(translator, node):
    """Write a formula as MathML, since Sphinx's own way loads MathJax from the web."""
    is_block = isinstance(node, nodes.math_block)
    translator.body.append(tex2mathml(node.astext(), as_block=is_block))
    raise nodes.SkipNode


def escape_attribute(app, what, name, obj, options, lines):
    """Keep the trailing underscore in a shape from being read as a link."""
    lines[:] = [
        line.replace("(n_features_in_,", r"(n_features_in\_,") for line in lines
    ]


def unlink_inherited(app, env, node, text):
    """Make plain text of the links to scikit-learn's manual in its own docstrings."""
    return text if "docstring of sklearn." in (get_node_location(node) or "") else None


def setup(app):
    app.connect("autodoc-process-docstring", escape_attribute)
    app.connect("missing-reference", unlink_inherited)
    app.add_html_math_renderer("mathml", (write_mathml, None), (write_mathml, None))
