"""Formulas: notation, postfix programs, evaluation, variation and simplification."""
