import io
import warnings

import pytest
from matplotlib.font_manager import get_font_names

from learnscape.viz.style import escape_label, figure


@pytest.mark.skipif(not any("Sans CJK" in name for name in get_font_names()), reason="there is no CJK font")
def test_chinese_labels_are_drawn_with_an_installed_font():
    ax = figure().add_subplot()
    ax.bar([escape_label("温度")], [1])
    ax.set_ylabel(escape_label("功率"))
    with warnings.catch_warnings(action="error"):  # matplotlib warns of each glyph that it draws as a box
        ax.figure.savefig(io.BytesIO(), format="png")
