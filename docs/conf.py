"""The configuration of Sphinx, with which `make docs` builds the manual."""

from pygments.lexers.special import TextLexer
from sphinx.application import Sphinx

project = "learnscape"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]

html_theme = "furo"
html_title = "learnscape"
html_show_copyright = False

smartquotes = False  # it would turn the -- of an option into a dash
myst_heading_anchors = 3  # the anchors that GitHub gives to headings

default_role = "code"  # docstrings mark code with single backticks
autodoc_default_options = {"members": True}
autodoc_member_order = "bysource"
autodoc_typehints = "description"
autodoc_typehints_description_target = "documented_params"
napoleon_use_ivar = True
toc_object_entries_show_parents = "hide"


def setup(app: Sphinx) -> None:
    """Register the languages of code blocks that Pygments lacks."""
    app.add_lexer("output", TextLexer)
    app.add_lexer("csv", TextLexer)
