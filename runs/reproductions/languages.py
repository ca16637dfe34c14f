"""Reproductions of results on the evolution of languages, and on populations with mixed priors."""

from collections.abc import Iterable
from functools import partial
from typing import cast

import numpy as np
import pandas as pd

from learnscape.agents import catalogue
from learnscape.agents.tasks.finite import FiniteTask
from learnscape.analysis.markov.chain import MarkovChain
from learnscape.analysis.theory.continuous_chains import CountChain
from learnscape.analysis.theory.exact_chains import exact
from learnscape.runs.reproductions.claims import Basis, Claim, Panel, Reproduction
from learnscape.viz.replications import plot_grouped_bars
from learnscape.viz.transmission.results import plot_course
from learnscape.worlds.transmission.model import TransmissionWorld

__all__ = ["reproduce_compositionality", "reproduce_mixed_priors", "reproduce_regularity"]

PANEL_SIZE = (7, 3.2)


def reproduce_compositionality(seed: int) -> Reproduction:
    """Compute the stationary share of compositional languages. The result is exact, and does not depend on `seed`."""
    bottlenecks = (1, 3)
    cases = [(alpha, bottleneck) for alpha in (0.5, 0.01) for bottleneck in bottlenecks]
    case_labels = [f"α {alpha}, m {bottleneck}" for alpha, bottleneck in cases]
    shares = pd.DataFrame({"prior": [alpha for alpha, _ in cases]}, index=case_labels)
    for rule in ("sample", "map"):
        shares[rule] = [
            _compute_group_shares(catalogue.compositionality(alpha), bottleneck, rule)["compositional"]
            for alpha, bottleneck in cases
        ]
    chains = [cast(MarkovChain, exact("compositionality", bottleneck)) for bottleneck in bottlenecks]
    second_eigenvalues = [chain.second_eigenvalue for chain in chains]
    # With α = 0.5, each of the few compositional languages is more probable than each holistic one.
    is_favored = shares["prior"] == 0.5
    claims = [
        Claim(
            "For samplers, the share of compositional languages is the prior α, for any bottleneck m",
            published="",
            computed=f"{_format_values(shares['sample'])} for {'; '.join(case_labels)}",
            trials=np.isclose(shares["sample"], shares["prior"]),
        ),
        Claim(
            "A wider bottleneck only slows their convergence",
            published="",
            computed=f"λ₂ = {_format_values(second_eigenvalues)} for m = 1, 3",
            trials=second_eigenvalues[0] < second_eigenvalues[1],
        ),
        Claim(
            "MAP learners amplify the bias of the prior, in either direction",
            published="",
            computed=_format_values(shares["map"]),
            trials=np.where(is_favored, shares["map"] > shares["prior"], shares["map"] < shares["prior"]),
        ),
    ]
    panels = [Panel(partial(plot_grouped_bars, shares, "share compositional"))]
    title = "Compositionality (Griffiths and Kalish 2007)"
    return Reproduction(title, Basis.COMPUTED, claims, panels, panel_size=PANEL_SIZE)


def reproduce_regularity(seed: int) -> Reproduction:
    """Compute the stationary share of regular languages. The result is exact, and does not depend on `seed`."""
    regular_group = "aaaa"
    strong_bias_task = catalogue.regularity(alpha=1)
    weak_bias_task = catalogue.regularity(alpha=40)
    shares = pd.DataFrame(
        {
            "prior": _compute_group_shares(strong_bias_task, 3, "sample"),
            "map, m 6": _compute_group_shares(strong_bias_task, 6, "map"),
            "map, m 3": _compute_group_shares(strong_bias_task, 3, "map"),
        }
    )
    regular_shares = shares.loc[regular_group]
    weak_bias_shares = _compute_group_shares(weak_bias_task, 3, "map")
    squared_posterior_shares = [
        _compute_group_shares(task, 3, rule=2)[regular_group] for task in (strong_bias_task, weak_bias_task)
    ]
    claims = [
        Claim(
            "MAP learners amplify a bias for regular languages, and more so through a narrower bottleneck m",
            published="",
            computed=f"{_format_values(regular_shares)} for the prior, m = 6 and m = 3",
            trials=np.diff(regular_shares) > 0,
        ),
        Claim(
            "Under MAP the strength of the bias does not matter",
            published="",
            computed=f"{regular_shares['map, m 3']:.4f} for α = 1 and {weak_bias_shares[regular_group]:.4f} for α = 40",
            trials=np.allclose(weak_bias_shares, shares["map, m 3"]),
        ),
        Claim(
            "With a finite exponent the strength of the bias matters",
            published="",
            computed=f"{_format_values(squared_posterior_shares)} with an exponent of 2",
            trials=squared_posterior_shares[0] > 2 * squared_posterior_shares[1],
        ),
    ]
    panels = [Panel(partial(plot_grouped_bars, shares, "long-run share, with α = 1"))]
    title = "Regularity (Kirby, Dowman and Griffiths 2007)"
    return Reproduction(title, Basis.COMPUTED, claims, panels, panel_size=PANEL_SIZE)


def reproduce_mixed_priors(seed: int) -> Reproduction:
    """Compute the stationary mean beliefs of a population in which a weak and a strong prior are equally frequent."""
    weighted_tasks = (("proportions(a=2, b=1)", 1), ("proportions(a=1, b=10)", 1))
    chain = cast(CountChain, exact(weighted_tasks, bottleneck=10))
    weak_prior_moments, strong_prior_moments = chain.moments_by_task
    world = TransmissionWorld(weighted_tasks, size=20_000, seed=seed).run(20)
    claims = [
        _build_mean_belief_claim("all learners", "27", chain.moments, world.hypotheses.mean()),
        _build_mean_belief_claim(
            "those with the weak prior, Beta(2, 1)",
            "36",
            weak_prior_moments,
            world.hypotheses[world.task_indices == 0].mean(),
        ),
        _build_mean_belief_claim(
            "those with the strong prior, Beta(1, 10)",
            "17.5",
            strong_prior_moments,
            world.hypotheses[world.task_indices == 1].mean(),
        ),
    ]
    prior_means, _ = world.population.compute_prior_moments()
    note = f"The mean of the two priors is {prior_means[0]:.1%}, so the stronger prior has a disproportionate effect."
    panels = [Panel(partial(plot_course, world), "Mixed chains leave the average prior (dotted)")]
    title = "Mixed priors (Navarro, Perfors, Kary, Brown and Donkin 2018)"
    return Reproduction(title, Basis.REPLICATION, claims, panels, note, panel_size=PANEL_SIZE)


def _build_mean_belief_claim(
    learners: str, published_percentage: str, exact_moments: pd.DataFrame, simulated_mean: float
) -> Claim:
    """Test whether the exact mean equals `published_percentage` when rounded to as many decimals."""
    exact_mean = exact_moments["mean"].iloc[0]
    _, _, decimals = published_percentage.partition(".")
    return Claim(
        f"The mean belief of {learners}",
        published=f"{published_percentage}%",
        computed=f"{exact_mean:.2%} exactly, {simulated_mean:.1%} simulated",
        trials=round(100 * exact_mean, len(decimals)) == float(published_percentage),
    )


def _compute_group_shares(task: FiniteTask, bottleneck: int, rule: str | float) -> pd.Series:
    return exact(task, bottleneck, rule).stationary.groupby(np.array(task.groups)).sum()


def _format_values(values: Iterable[float]) -> str:
    return ", ".join(f"{value:.4f}" for value in values)
