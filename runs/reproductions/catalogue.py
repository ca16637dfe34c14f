"""The registry of reproductions."""

from collections.abc import Callable

from learnscape.agents._base.validation import check_integer, match_choice
from learnscape.runs.reproductions import chapter, defaults, edmonds, interaction, languages
from learnscape.runs.reproductions.claims import Reproduction

__all__ = ["REPRODUCTIONS", "reproduce"]

REPRODUCTIONS: dict[str, Callable[[int], Reproduction]] = {
    "red-blue": chapter.reproduce_red_blue_chains,
    "tagging": chapter.reproduce_tagging,
    "convergence": chapter.reproduce_convergence,
    "kalish": chapter.reproduce_function_learning,
    "suchow": chapter.reproduce_letter_spacing,
    "sunspots": edmonds.reproduce_compound_model,
    "fitness": edmonds.reproduce_fitness,
    "coverage": edmonds.reproduce_coverage,
    "dominance": edmonds.reproduce_dominance,
    "species": edmonds.reproduce_species_sizes,
    "domains": edmonds.reproduce_domains,
    "consolidation": edmonds.reproduce_consolidation,
    "compositionality": languages.reproduce_compositionality,
    "regularity": languages.reproduce_regularity,
    "mixed-priors": languages.reproduce_mixed_priors,
    "tipping-point": interaction.reproduce_tipping_point,
    "compression": interaction.reproduce_compression,
}


def reproduce(name: str, seed: int = defaults.SEED) -> Reproduction:
    """Recompute one published result, and test each of its claims.

    Args:
        name: One of the names that `learnscape reproduce --help` lists, such as "red-blue".
        seed: The first of the consecutive seeds that the runs use.

    Returns:
        The reproduction. Its `to_frame()` has the verdict on each claim, and `create_figure()` returns its figure.

    Raises:
        InputError: `name` is unknown, or `seed` is not a non-negative integer.

    Examples:
        >>> reproduce("red-blue").to_frame()["verdict"].tolist()
        ['replicated', 'replicated', 'replicated']
    """
    compute_reproduction = REPRODUCTIONS[match_choice("result", name, REPRODUCTIONS)]
    return compute_reproduction(check_integer("seed", seed, 0))
