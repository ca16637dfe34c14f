"""The apostrophe that marks a cell of a CSV file as text, for spreadsheets and for learnscape's readers.

`unescape_text` is the inverse of `escape_text`. An apostrophe that `escape_text` would not have written, as in 'tis, is
part of the text.
"""

import re

__all__ = ["escape_text", "unescape_text"]

#: Text that needs an apostrophe. Text that already looks escaped gets another, which keeps the escaping reversible.
_UNSAFE_TEXT_PATTERN = re.compile(
    r"""
    '* (?:
        (?! -(?:0|[1-9]\d{0,14}) (?:\.\d+)? (?:[eE][+-]\d+)? \Z ) [=+\-@]  # a formula, but not a negative number
      | (?: 0\d+ | \d{16,} | \d+[eE]\d+ ) \Z                               # a code that would become another number
      | (?: NA | NaN | <NA> | \#N/A | null | NULL ) \Z                     # a label that would become a missing value
      | \s | .* \s \Z                                                      # outer whitespace, which would be stripped
    )
    """,
    re.VERBOSE | re.DOTALL,
)


def escape_text(text: str) -> str:
    """Return `text`, after an apostrophe if a spreadsheet or a reader would evaluate or change it.

    >>> [escape_text(text) for text in ("-ed", "0011", "-3", "'tis", "'-ed")]
    ["'-ed", "'0011", '-3', "'tis", "''-ed"]
    """
    return f"'{text}" if _UNSAFE_TEXT_PATTERN.match(text) else text


def unescape_text(cell: str) -> str:
    """Return `cell` without the apostrophe that `escape_text` added, if it added one."""
    return cell[1:] if cell.startswith("'") and _UNSAFE_TEXT_PATTERN.match(cell, 1) else cell
