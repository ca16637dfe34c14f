"""Reporting labels that are kept apart although they look alike, because merging them would change a graph."""

import unicodedata
from collections import defaultdict
from collections.abc import Sequence

from learnscape.analysis.markov.labels import format_labels
from learnscape.runs.readers.notes import add_reader_note

__all__ = ["note_similar_labels"]


def note_similar_labels(file_name: str, labels: Sequence[str], plural_noun: str) -> None:
    """Add a note if distinct `labels` differ only in letter case, character width, or a final "." or ".0"."""
    # Joining the labels is several times faster than normalizing each. A file cannot contain the NUL character.
    text = unicodedata.normalize("NFKC", "\0".join(labels) + "\0").casefold()
    keys = text.replace(".0\0", "\0").replace(".\0", "\0").split("\0")[:-1]
    if len(set(keys)) == len(labels):
        return
    labels_by_key = defaultdict(list)
    for key, label in zip(keys, labels, strict=True):
        labels_by_key[key].append(label)
    groups = [group for group in labels_by_key.values() if len(group) > 1]
    add_reader_note(
        f"{file_name}: {format_labels(groups[0])} are different {plural_noun} (groups of similar labels: "
        f"{len(groups):,}). If they are the same, use one spelling."
    )
