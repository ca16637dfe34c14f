"""The export of a whole model to sympy, LaTeX and standalone Python."""
