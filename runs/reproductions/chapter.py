"""Reproductions of the results in the textbook chapter "Iterated learning"."""

from functools import partial
from typing import cast

import numpy as np
from numpy.typing import NDArray

from learnscape.agents import catalogue
from learnscape.analysis.hmm.model import HiddenMarkovModel
from learnscape.analysis.markov.chain import MarkovChain
from learnscape.analysis.tagged_sentences import load_tagged_sentences
from learnscape.analysis.theory.exact_chains import exact
from learnscape.runs.reproductions.claims import Basis, Claim, Panel, Reproduction
from learnscape.viz.beliefs import plot_curves, plot_letters
from learnscape.viz.markov import plot_convergence, plot_posteriors
from learnscape.viz.transmission.results import plot_course
from learnscape.worlds.transmission.model import TransmissionWorld

__all__ = [
    "reproduce_convergence",
    "reproduce_function_learning",
    "reproduce_letter_spacing",
    "reproduce_red_blue_chains",
    "reproduce_tagging",
]

#: A simulated share agrees with its expected value if it is within this many standard errors.
MAX_Z_SCORE = 4


def reproduce_red_blue_chains(seed: int) -> Reproduction:
    """Compute the stationary share of red in the three example chains."""
    # Each transition matrix, in the chapter's order (red, blue), and the published share.
    examples = [
        ([[0, 1], [1, 0]], 0.5),
        ([[0.25, 0.75], [0.75, 0.25]], 0.5),
        ([[0.75, 0.25], [0.75, 0.25]], 0.75),
    ]
    claims = []
    panels = []
    for number, (matrix, published_share) in enumerate(examples, start=1):
        chain = MarkovChain(np.flip(np.array(matrix)), ["blue", "red"])  # the first color of the palette is blue
        exact_share = chain.stationary["red"]
        simulated_share = np.mean(chain.simulate(100_000, start="red", seed=seed) == "red")
        claims.append(
            Claim(
                f"The share of red in example {number}",
                published=str(published_share),
                computed=f"{exact_share:.4f} exactly, {simulated_share:.4f} simulated; period {chain.period}",
                trials=np.isclose(exact_share, published_share),
            )
        )
        panels.append(Panel(partial(plot_convergence, chain, "red", 8), f"Example {number}"))
    return Reproduction("Three red and blue chains", Basis.REPLICATION, claims, panels)


def reproduce_tagging(seed: int) -> Reproduction:
    """Tag the ambiguous word "play" in two sentences. The result does not depend on `seed`."""
    tagger = HiddenMarkovModel.from_labelled(*load_tagged_sentences())
    published_tags = {"The actors performed in a play": "NOUN", "The children play in the sand": "VERB"}
    claims = []
    panels = []
    for sentence, published_tag in published_tags.items():
        words = sentence.split()
        word_index = words.index("play")
        tag = tagger.viterbi(words)[word_index]
        probability = tagger.posteriors(words)[word_index].max()
        claims.append(
            Claim(
                f'"play" in "{sentence}"',
                published=published_tag,
                computed=f"{tag}, with probability {probability:.2f}",
                trials=tag == published_tag,
            )
        )
        panels.append(Panel(partial(plot_posteriors, tagger, words), sentence))
    note = "The chapter gives no model. Ours is trained on fifty other sentences, which are model-labelled."
    return Reproduction("Decoding parts of speech", Basis.REPLICATION, claims, panels, note, panel_size=(5.5, 3.2))


def reproduce_convergence(seed: int) -> Reproduction:
    """Test whether, and why, chains of Bayesian learners converge to the prior."""
    chain_count = 5000
    generation_count = 30
    from_first = TransmissionWorld(size=chain_count, start=0, seed=seed).run(generation_count)
    from_second = TransmissionWorld(size=chain_count, start=1, seed=seed + 1).run(generation_count)
    map_world = TransmissionWorld(size=chain_count, start=1, rule="map", seed=seed).run(generation_count)

    prior_means, _ = from_first.task.compute_prior_moments()
    prior = prior_means[0]
    standard_error = (prior * (1 - prior) / chain_count) ** 0.5
    shares = np.array([np.mean(world.hypotheses == 0) for world in (from_first, from_second)])
    shares_by_rule = {rule: exact("two-languages", 1, rule).stationary["first"] for rule in ("sample", "map")}
    chains_by_error = {error: cast(MarkovChain, exact(f"two-languages(error={error})")) for error in (0, 0.05, 0.3)}
    claims = [
        Claim(
            "Chains of samplers reach the prior from either start",
            published="the prior",
            computed=(
                f"{shares[0]:.3f} and {shares[1]:.3f} after {generation_count} generations, for a prior of {prior}"
            ),
            trials=np.abs(shares - prior) < MAX_Z_SCORE * standard_error,
        ),
        Claim(
            "Chains of any Bayesian learners reach the prior",
            published="the prior",
            computed=", ".join(f"{share:.4f} with {rule}" for rule, share in shares_by_rule.items()),
            trials=np.isclose(list(shares_by_rule.values()), prior),
        ),
        Claim(
            "Production errors cause the convergence",
            published="",
            computed="; ".join(
                f"error {error}: share {chain.stationary['first']:.4f}, λ₂ {chain.second_eigenvalue:.2f}"
                for error, chain in chains_by_error.items()
            ),
            trials=not np.isclose(chains_by_error[0].stationary["first"], prior),
        ),
    ]
    panels = [
        Panel(partial(plot_course, from_first), "Samplers, from the first"),
        Panel(partial(plot_course, from_second), "Samplers, from the second"),
        Panel(partial(plot_course, map_world), "MAP, from the second"),
    ]
    note = (
        "Samplers with an error rate of zero also reach the prior, provided that some data are ambiguous. The error "
        "rate determines the speed of convergence."
    )
    return Reproduction("Convergence to the prior", Basis.COMPUTED, claims, panels, note)


def reproduce_function_learning(seed: int) -> Reproduction:
    """Illustrate Kalish's experiment: chains end at the family of functions that the prior favors."""
    starts = ("positive", "negative", "u-shaped", "random")
    # The favored slope, the prior over families of functions, the published share, and the starts that are plotted.
    conditions = [
        ("positive", (0.8, 0.1, 0.05, 0.05), "most", starts),
        ("negative", (0.1, 0.8, 0.05, 0.05), "", ("positive", "random")),
    ]
    claims = []
    panels = []
    for slope, prior, published_share, plotted_starts in conditions:
        task = catalogue.functions(prior)
        worlds = {
            start: TransmissionWorld(task, size=1000, start=start, record=True, seed=seed + offset).run(9)
            for offset, start in enumerate(starts)
        }
        shares = {start: world.datacollector.model_vars[f"mean {slope} linear"][-1] for start, world in worlds.items()}
        claims.append(
            Claim(
                f"With a prior that favours them, chains end at {slope} lines by generation 9",
                published=published_share,
                computed=", ".join(f"{share:.0%} from {start}" for start, share in shares.items()),
                trials=[share > 0.5 for share in shares.values()],
            )
        )
        for start in plotted_starts:
            panels.append(Panel(partial(plot_curves, worlds[start]), f"{slope.title()} prior, {start} start"))
    note = "We have no human data. The chains end at the prior that we assumed, as the second claim shows."
    return Reproduction("Kalish's functions", Basis.ILLUSTRATION, claims, panels, note)


def reproduce_letter_spacing(seed: int) -> Reproduction:
    """Illustrate Suchow's experiment: the positions of letters converge to the spacing of the prior."""
    tasks = {
        "equal": catalogue.letter_spacing("William", proportional=0),
        "proportional": catalogue.letter_spacing("William", proportional=1),
    }
    equal_positions, _ = tasks["equal"].compute_prior_moments()
    proportional_positions, _ = tasks["proportional"].compute_prior_moments()
    worlds = {
        spacing: TransmissionWorld(task, size=200, start="random", record=True, seed=seed).run(20)
        for spacing, task in tasks.items()
    }

    initial_positions, final_positions = worlds["equal"].trajectory([0, -1])
    initial_distance = _compute_rms_distance(initial_positions, equal_positions)
    final_distance = _compute_rms_distance(final_positions, equal_positions)
    claims = [
        Claim(
            "With a prior of equal spacing, letters drift towards it",
            published="much closer",
            computed=f"the distance falls from {initial_distance:.2f} to {final_distance:.2f} letter spacings",
            trials=final_distance < initial_distance / 2,
        )
    ]
    panels = []
    for spacing, world in worlds.items():
        mean_positions = world.hypotheses.mean(axis=0)
        proportional_distance = _compute_rms_distance(mean_positions, proportional_positions)
        equal_distance = _compute_rms_distance(mean_positions, equal_positions)
        claims.append(
            Claim(
                f"With a prior of {spacing} spacing, the average is nearer to proportional than to equal spacing",
                published="nearer a typeface's",
                computed=f"{proportional_distance:.2f} from proportional, {equal_distance:.2f} from equal",
                trials=proportional_distance < equal_distance,
            )
        )
        panels.append(Panel(partial(plot_letters, world), f"A prior of {spacing} spacing"))
    note = (
        "We have no human data. Averaging recovers the prior's spacing, so it improves on equal spacing only if the "
        "prior does."
    )
    return Reproduction("Suchow's letters", Basis.ILLUSTRATION, claims, panels, note, panel_size=(5.5, 4))


def _compute_rms_distance(positions: NDArray, target_positions: NDArray) -> float:
    return float(np.sqrt(np.mean((positions - target_positions) ** 2)))
