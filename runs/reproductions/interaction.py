"""Reproductions of results on interacting agents."""

from functools import partial

import numpy as np
import pandas as pd

from learnscape.agents.games.catalogue.compression import CLASS_NAMES, CompressionGame
from learnscape.agents.games.catalogue.naming import NamingGame
from learnscape.runs.reproductions.claims import Basis, Claim, Panel, Reproduction
from learnscape.viz.replications import plot_grouped_bars
from learnscape.worlds.interaction.model import InteractionWorld

__all__ = ["integrate_mean_field", "reproduce_compression", "reproduce_tipping_point", "simulate_compression"]

PANEL_SIZE = (8, 3.2)

NAMING_SIZE = 2000
NAMING_STEPS = 300
NAMING_RUN_COUNT = 3
COMMITTED_SHARES = (0.05, 0.08, 0.09, 0.11, 0.12)
PUBLISHED_TIPPING_POINT = 0.1
#: The mean-field equations are integrated for this many steps, which is long enough to pass the tipping point's
#: slow region at a distance of 0.0001 from it.
MEAN_FIELD_STEPS = 3000
#: The simulated share averages 200 steps of 2,000 agents in each run, and has a standard error of up to 0.005.
SHARE_TOLERANCE = 0.02

GENERATION_COUNT = 200
COMPRESSION_RUN_COUNT = 100
#: For each condition: whether speakers are pragmatic, whether learners are replaced, and the class that should win.
CONDITIONS = {
    "learning alone": (False, True, "degenerate"),
    "communication alone": (True, False, "holistic"),
    "both": (True, True, "compositional"),
}


def reproduce_tipping_point(seed: int) -> Reproduction:
    """Simulate the naming game with committed minorities, beside the limit of an infinite population."""
    shares = pd.DataFrame(
        {
            "infinite population": integrate_mean_field(np.array(COMMITTED_SHARES)),
            "simulated": [_simulate_naming_game(share, seed) for share in COMMITTED_SHARES],
        },
        index=pd.Index([f"{share:.0%}" for share in COMMITTED_SHARES], name="committed to A"),
    )
    candidates = np.arange(0.09, 0.11, 0.0001)
    tipping_point = candidates[integrate_mean_field(candidates) < SHARE_TOLERANCE][0]
    is_below = np.array(COMMITTED_SHARES) < PUBLISHED_TIPPING_POINT
    below, above = shares[is_below], shares[~is_below]
    claims = [
        Claim(
            "A committed minority overturns the majority's word once it exceeds a critical share",
            published="about 10%",
            computed=f"{tipping_point:.1%} in an infinite population; simulated, B survives at {below.index[-1]} and "
            f"is held by {above['simulated'].iloc[0]:.3f} at {above.index[0]}",
            trials=np.array_equal(shares["simulated"] > 0.5, is_below),
        ),
        Claim(
            "Below that share, the majority keeps its word at the level of the mean-field equations",
            published="",
            computed="; ".join(
                f"{simulated:.3f} ({limit:.3f}) at {name}" for name, limit, simulated in below.itertuples()
            ),
            trials=(below["simulated"] - below["infinite population"]).abs() < SHARE_TOLERANCE,
        ),
    ]
    return Reproduction(
        "The naming game's tipping point (Xie et al. 2011)",
        Basis.REPLICATION,
        claims,
        [Panel(partial(plot_grouped_bars, shares, "share with B alone"))],
        note=f"Each share is the median of {NAMING_RUN_COUNT} runs of {NAMING_STEPS} steps, on a complete graph of "
        f"{NAMING_SIZE:,} nodes. In a finite population, a minority just below the critical share also wins in time.",
        panel_size=PANEL_SIZE,
    )


def _simulate_naming_game(committed_share: float, first_seed: int) -> float:
    """Return the median over runs of the share with B alone, averaged after the first third of each run."""
    shares = []
    for seed in range(first_seed, first_seed + NAMING_RUN_COUNT):
        world = InteractionWorld(NamingGame(committed_share), "complete", size=NAMING_SIZE, seed=seed).run(NAMING_STEPS)
        shares.append(np.mean(world.collector.measures["share word=B"][NAMING_STEPS // 3 :]))
    return float(np.median(shares))


def integrate_mean_field(committed: np.ndarray) -> np.ndarray:
    """Return the long-run share with B alone for each committed share, by Euler steps of half an interaction each."""
    only_a = np.zeros_like(committed)
    only_b = 1 - committed
    for _ in range(2 * MEAN_FIELD_STEPS):
        both = 1 - committed - only_a - only_b
        a_rate = -only_a * only_b + both * both + both * only_a + 1.5 * committed * both
        b_rate = -only_a * only_b + both * both + both * only_b - committed * only_b
        only_a = only_a + a_rate / 2
        only_b = only_b + b_rate / 2
    return only_b


def simulate_compression(game: CompressionGame, seed: int) -> np.ndarray:
    """Return the mean posterior of each class of language in a chain of pairs, over its second half."""
    world = InteractionWorld(game, "complete", size=2, collect_every=game.generation_steps, seed=seed)
    columns = world.run(GENERATION_COUNT * game.generation_steps).collector.measures
    return np.array([np.mean(columns[f"mean {name}"][GENERATION_COUNT // 2 + 1 :]) for name in CLASS_NAMES])


def reproduce_compression(seed: int) -> Reproduction:
    """Simulate chains of pairs under pressure from learning, from communication, and from both."""
    shares = pd.DataFrame(index=pd.Index(CLASS_NAMES, name="class of language"), dtype=float)
    default_game = CompressionGame()
    shares["prior"] = np.bincount(default_game.classes, default_game.prior)
    claims = []
    for condition, (pragmatic, turnover, expected_class) in CONDITIONS.items():
        game = CompressionGame(pragmatic=pragmatic, turnover=turnover)
        runs = pd.DataFrame(
            [simulate_compression(game, seed + offset) for offset in range(COMPRESSION_RUN_COUNT)], columns=CLASS_NAMES
        )
        shares[condition] = runs.mean()
        claims.append(
            Claim(
                f"With pressure from {condition}, most languages are {expected_class}",
                published="",
                computed=f"{runs[expected_class].mean():.2f} (standard error {runs[expected_class].sem():.3f})",
                trials=runs[expected_class].mean() > 0.5,
            )
        )
    return Reproduction(
        "Compression and communication (Kirby, Tamariz, Cornish and Smith 2015)",
        Basis.REPLICATION,
        claims,
        [Panel(partial(plot_grouped_bars, shares, "mean posterior"))],
        note="The model is the simplified one of Edinburgh's course Simulating Language. Values are mean "
        f"posteriors over generations {GENERATION_COUNT // 2 + 1} to {GENERATION_COUNT} of {COMPRESSION_RUN_COUNT} "
        "chains that start holistic. The last claim depends on the course's code length of 55.2 bits for "
        "compositional languages: with 59.2 bits, the length of SAB.A0a.A1b.B2a.B3b, they are a minority.",
        panel_size=PANEL_SIZE,
    )
