"""Reproductions of the sunspot experiment in Edmonds (2001), "Learning appropriate contexts".

Each claim is tested on `SEED_COUNT` consecutive seeds, and each figure shows the first of them.
"""

import copy
from collections.abc import Callable
from functools import lru_cache, partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import NDArray

from learnscape.agents.formulas.evaluation import compute_rmse
from learnscape.runs.reproductions.claims import Basis, Claim, Panel, Reproduction
from learnscape.viz.niches import plot_compound, plot_coverage, plot_domains, plot_dominant, plot_fitness
from learnscape.viz.replications import plot_grouped_bars
from learnscape.viz.style import legend
from learnscape.worlds.niche.model import NicheWorld

__all__ = [
    "reproduce_compound_model",
    "reproduce_consolidation",
    "reproduce_coverage",
    "reproduce_domains",
    "reproduce_dominance",
    "reproduce_fitness",
    "reproduce_species_sizes",
]

SEED_COUNT = 20
GENERATION_COUNT = 50
POPULATION_SIZE = 723
#: The neighborhood sizes that the paper compares.
NEIGHBORHOODS = (1, 3, 5, 7)
#: The neighborhood size for the claims that concern a single run.
MAIN_NEIGHBORHOOD = 7
LOCALITY = 10
#: The locality of the control, in which tournaments are not local.
CONTROL_LOCALITY = 1
PUBLISHED_SPECIES_SIZES = [260, 187, 31, 24, 22]

#: The final coverage is the mean over this many generations.
FINAL_GENERATION_COUNT = 10
#: An individual that is dominant for fewer generations does not count as a lasting leader.
MIN_DOMINANCE_LENGTH = 5
#: Agents at most this many sites apart are neighbors in the clustering index.
CLUSTERING_RADIUS = 10
CONSOLIDATION_GENERATION_COUNT = 10

NARROW_PANEL_SIZE = (7, 3.2)
WIDE_PANEL_SIZE = (10, 3.2)


def reproduce_compound_model(seed: int) -> Reproduction:
    """Compare the error of the compound model with that of predicting the previous month's value (figure 4)."""
    worlds = _run_worlds(seed, MAIN_NEIGHBORHOOD, LOCALITY)
    observed = worlds[0].compound()["observed"].to_numpy()
    errors = np.array([world.summary()["compound_error"] for world in worlds])
    baseline_error = compute_rmse(np.diff(observed))
    is_better = errors < baseline_error
    claim = Claim(
        "The local models combine into a model of the whole series",
        published="",
        computed=(
            f"an error of {np.median(errors):.1f}, against {baseline_error:.1f} for repeating the previous month's "
            f"value; lower in {_format_run_count(is_better)}"
        ),
        trials=is_better,
    )
    note = (
        f"The paper does not say which months it used, so our {len(observed)} may differ. The errors are on the "
        "training data, and are not forecast errors."
    )
    panels = [Panel(partial(plot_compound, worlds[0]))]
    return Reproduction(
        "Edmonds' figure 4: the sunspots", Basis.COMPUTED, [claim], panels, note, panel_size=WIDE_PANEL_SIZE
    )


def reproduce_fitness(seed: int) -> Reproduction:
    """Test whether the final mean fitness falls as the neighborhood grows (figure 5)."""
    final_fitness = _collect_time_series(seed, "fitness")[:, :, -1]
    is_decreasing = (np.diff(final_fitness, axis=0) < 0).all(axis=0)
    means_text = ", ".join(f"{mean:.3f}" for mean in final_fitness.mean(axis=1))
    claim = Claim(
        "Mean fitness falls as the neighbourhood goes 1, 3, 5, 7",
        published="",
        computed=f"{means_text}; in that order for {is_decreasing.sum()} of {SEED_COUNT} seeds",
        trials=is_decreasing,
    )
    note = "Fitness here is 1 / (1 + error), because the paper's 1 / error is infinite for an exact fit."
    panels = [Panel(partial(_plot_neighborhoods, seed, plot_fitness))]
    return Reproduction(
        "Edmonds' figure 5: fitness", Basis.REPLICATION, [claim], panels, note, panel_size=NARROW_PANEL_SIZE
    )


def reproduce_coverage(seed: int) -> Reproduction:
    """Test whether the maximum coverage peaks in the first half of a run, and then falls by half (figure 6)."""
    coverage = _collect_time_series(seed, "coverage").reshape(-1, GENERATION_COUNT + 1)
    peak_values = coverage.max(axis=1)
    peak_generations = coverage.argmax(axis=1)
    final_values = coverage[:, -FINAL_GENERATION_COUNT:].mean(axis=1)
    is_supported = (peak_generations < GENERATION_COUNT / 2) & (final_values < peak_values / 2)
    claim = Claim(
        "Maximum coverage peaks early, then evens out",
        published="",
        computed=(
            f"medians: a peak of {np.median(peak_values):.0f} in generation {np.median(peak_generations):.0f}, and "
            f"{np.median(final_values):.0f} at the end; early and then halved in {_format_run_count(is_supported)}"
        ),
        trials=is_supported,
    )
    panels = [Panel(partial(_plot_neighborhoods, seed, plot_coverage))]
    return Reproduction("Edmonds' figure 6: coverage", Basis.REPLICATION, [claim], panels, panel_size=NARROW_PANEL_SIZE)


def reproduce_dominance(seed: int) -> Reproduction:
    """Test whether one individual is dominant for several generations, but for less than half of a run (figure 7)."""
    worlds = _run_worlds(seed, MAIN_NEIGHBORHOOD, LOCALITY)
    period_lengths = [_compute_run_lengths(world.datacollector.model_vars["dominant"]) for world in worlds]
    period_counts = np.array([len(lengths) for lengths in period_lengths])
    longest_periods = np.array([lengths.max() for lengths in period_lengths])
    max_length = GENERATION_COUNT // 2 - 1
    is_supported = (longest_periods >= MIN_DOMINANCE_LENGTH) & (longest_periods <= max_length)
    claim = Claim(
        "One individual is dominant for several generations, and then others replace it",
        published="",
        computed=(
            f"medians: {np.median(period_counts):.0f} periods of dominance, the longest of "
            f"{np.median(longest_periods):.0f} generations; the longest is from {MIN_DOMINANCE_LENGTH} to {max_length} "
            f"in {_format_run_count(is_supported)}"
        ),
        trials=is_supported,
    )
    panels = [Panel(partial(plot_dominant, worlds[0]))]
    return Reproduction(
        "Edmonds' figure 7: the dominant individual", Basis.REPLICATION, [claim], panels, panel_size=NARROW_PANEL_SIZE
    )


def reproduce_species_sizes(seed: int) -> Reproduction:
    """Compare the sizes of the largest species with the published ones, and with a control (table 1)."""
    sizes = _collect_species_sizes(seed, LOCALITY)
    control_sizes = _collect_species_sizes(seed, CONTROL_LOCALITY)
    mean_sizes = sizes.mean(axis=0)

    def build_claim(statement: str, compared_ranks: slice, predicate: Callable[[NDArray], NDArray]) -> Claim:
        means_text = " and ".join(f"{size:.0f}" for size in mean_sizes[compared_ranks])
        return Claim(
            statement,
            published=" and ".join(map(str, PUBLISHED_SPECIES_SIZES[compared_ranks])),
            computed=(
                f"{means_text} on average; true in {_format_run_count(predicate(sizes))}, and in "
                f"{_format_run_count(predicate(control_sizes))} of the control with no locality"
            ),
            trials=predicate(sizes),
        )

    claims = [
        build_claim(
            f"Two species contain most of the {POPULATION_SIZE} agents",
            slice(0, 2),
            lambda ranked_sizes: ranked_sizes[:, :2].sum(axis=1) > POPULATION_SIZE / 2,
        ),
        build_claim(
            "The second is over twice the third",
            slice(1, 3),
            lambda ranked_sizes: ranked_sizes[:, 1] > 2 * ranked_sizes[:, 2],
        ),
    ]
    table = pd.DataFrame(
        {"published": PUBLISHED_SPECIES_SIZES, "ours": mean_sizes, "with no locality": control_sizes.mean(axis=0)},
        index=pd.RangeIndex(1, len(mean_sizes) + 1, name="species, by rank"),
    )
    note = "To the extent that the control gives the same result, the table is no evidence of niches."
    panels = [Panel(partial(plot_grouped_bars, table, "size"))]
    return Reproduction(
        "Edmonds' table 1: the largest species", Basis.REPLICATION, claims, panels, note, panel_size=NARROW_PANEL_SIZE
    )


def reproduce_domains(seed: int) -> Reproduction:
    """Test whether species are more clustered in space than in every run of a control (figure 8)."""
    worlds = _run_worlds(seed, MAIN_NEIGHBORHOOD, LOCALITY)
    control_worlds = _run_worlds(seed, MAIN_NEIGHBORHOOD, CONTROL_LOCALITY)
    clustering = np.array([_compute_clustering_index(world) for world in worlds])
    control_clustering = np.array([_compute_clustering_index(world) for world in control_worlds])
    is_clustered = clustering > control_clustering.max()
    claim = Claim(
        "Some species have their own parts of the problem",
        published="by inspection",
        computed=(
            f"a clustering index of {clustering.mean():.2f}, against {control_clustering.mean():.2f} with no locality; "
            f"above every control in {_format_run_count(is_clustered)}"
        ),
        trials=is_clustered,
    )
    note = (
        f"The clustering index is the excess probability that agents within {CLUSTERING_RADIUS} sites have the same "
        "species, scaled from 0 (as for any two agents) to 1 (always)."
    )
    panels = [
        Panel(partial(plot_domains, worlds[0]), "With locality"),
        Panel(partial(plot_domains, control_worlds[0]), "Without"),
    ]
    title = "Edmonds' figure 8: domains"
    return Reproduction(title, Basis.REPLICATION, [claim], panels, note, panel_size=WIDE_PANEL_SIZE, max_columns=1)


def reproduce_consolidation(seed: int) -> Reproduction:
    """Test whether the consolidation phase that the paper proposes halves the number of single-species segments."""
    worlds = _run_worlds(seed, MAIN_NEIGHBORHOOD, LOCALITY)
    consolidated_worlds = [copy.deepcopy(world).consolidate(CONSOLIDATION_GENERATION_COUNT) for world in worlds]
    initial_counts = np.array([_count_segments(world) for world in worlds])
    final_counts = np.array([_count_segments(world) for world in consolidated_worlds])
    is_halved = final_counts < initial_counts / 2
    claim = Claim(
        "Consolidation makes domains contiguous",
        published="proposed, never run",
        computed=(
            f"{CONSOLIDATION_GENERATION_COUNT} generations reduce the single-species segments from "
            f"{initial_counts.mean():.0f} to {final_counts.mean():.0f}; halved in {_format_run_count(is_halved)}"
        ),
        trials=is_halved,
    )
    panels = [
        Panel(partial(plot_domains, worlds[0]), "Before"),
        Panel(partial(plot_domains, consolidated_worlds[0]), "After consolidation"),
    ]
    title = "Edmonds' consolidation"
    return Reproduction(title, Basis.COMPUTED, [claim], panels, panel_size=WIDE_PANEL_SIZE, max_columns=1)


@lru_cache(maxsize=len(NEIGHBORHOODS) + 1)  # each neighborhood, and the control
def _run_worlds(first_seed: int, neighborhood: int, locality: int) -> list[NicheWorld]:
    """Run a world for each seed. The reproductions share these worlds, and must not modify them."""
    return [
        NicheWorld(neighbourhood=neighborhood, locality=locality, seed=seed).run(GENERATION_COUNT)
        for seed in range(first_seed, first_seed + SEED_COUNT)
    ]


def _collect_time_series(seed: int, measure: str) -> NDArray:
    """Return the values of `measure`, with the axes [neighborhood, seed, generation]."""
    return np.array(
        [
            [world.datacollector.model_vars[measure] for world in _run_worlds(seed, neighborhood, LOCALITY)]
            for neighborhood in NEIGHBORHOODS
        ]
    )


def _collect_species_sizes(seed: int, locality: int) -> NDArray:
    """Return the sizes of the largest species, padded with zeros, with the axes [seed, rank]."""
    rank_count = len(PUBLISHED_SPECIES_SIZES)
    worlds = _run_worlds(seed, MAIN_NEIGHBORHOOD, locality)
    return np.array([np.pad(world.species()["size"], (0, rank_count))[:rank_count] for world in worlds])


def _compute_run_lengths(agent_ids: list[int]) -> NDArray:
    """Return the length of each run of equal values in `agent_ids`, which are not negative."""
    boundaries = np.flatnonzero(np.diff(agent_ids, prepend=-1, append=-1))
    return np.diff(boundaries)


def _compute_clustering_index(world: NicheWorld) -> float:
    """Return the excess probability that neighbors have the same species: 0 for the base rate, and 1 for always."""
    agents = world.domains()
    species_codes, _ = pd.factorize(agents["species"])
    sites = agents["site"].to_numpy()
    is_same_species = np.equal.outer(species_codes, species_codes)
    is_neighbor = np.abs(np.subtract.outer(sites, sites)) <= CLUSTERING_RADIUS
    is_other_agent = ~np.eye(len(sites), dtype=bool)
    base_rate = is_same_species[is_other_agent].mean()
    if base_rate == 1:
        return 0.0
    return (is_same_species[is_neighbor & is_other_agent].mean() - base_rate) / (1 - base_rate)


def _count_segments(world: NicheWorld) -> int:
    return world.species()["stretches"].sum()


def _plot_neighborhoods(seed: int, plot_measure: Callable[..., Axes], *, ax: Axes) -> Axes:
    for neighborhood in NEIGHBORHOODS:
        plot_measure(_run_worlds(seed, neighborhood, LOCALITY)[0], ax, label=str(neighborhood))
    legend(ax, title="neighbourhood")
    return ax


def _format_run_count(trials: NDArray) -> str:
    return f"{trials.sum()} of {trials.size} runs"
