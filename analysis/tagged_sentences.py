"""A small example corpus for part-of-speech tagging."""

import csv
from importlib.resources import files

__all__ = ["load_tagged_sentences"]


def load_tagged_sentences() -> tuple[list[list[str]], list[list[str]]]:
    """Load fifty short sentences written for this project, with model-labelled part-of-speech tags.

    Returns:
        The words of each sentence, and the tags of each sentence, such as "NOUN" and "VERB".

    Examples:
        >>> from learnscape.analysis import HiddenMarkovModel
        >>> tagger = HiddenMarkovModel.from_labelled(*load_tagged_sentences())
        >>> tagger.viterbi("they play in a play".split()).tolist()
        ['PRON', 'VERB', 'ADP', 'DET', 'NOUN']
    """
    corpus_path = files("learnscape.analysis") / "tagged_sentences.csv"
    rows = list(csv.DictReader(corpus_path.read_text("utf-8").splitlines()))
    return [row["words"].split() for row in rows], [row["tags"].split() for row in rows]
