"""Sphinx settings for the manual, which `nox -s docs` builds from the installed package."""

import os

import cudrive

# Importing autoinit, for its docstrings, makes a context.
os.environ["CUDRIVE_DRIVER"] = "sim"

project = "cudrive"
release = cudrive.__version__
author = project_copyright = "The cudrive developers"

extensions = ["myst_parser", "sphinx.ext.autodoc"]
exclude_patterns = ["_build"]
html_theme = "furo"

myst_heading_anchors = 3
default_role = "py:obj"
autodoc_default_options = {"members": True, "inherited-members": "int,BaseException,tuple"}
autodoc_typehints = "none"
