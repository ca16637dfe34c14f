"""The names of the files that each command saves beside run.json.

They let a command refuse an output directory before it computes. They also identify the files in a directory whose
run.json has format 1, which does not list them.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

__all__ = ["MODEL_FILE_NAME", "OUTPUT_FILES", "OutputFiles"]

MODEL_FILE_NAME = "model.json"
_MEASURE_FILE_NAMES = ("measures.csv", "means.csv", "endpoints.csv", "trends.csv", "attractors.csv", "measures.png")
#: The names are repeated here because their registry imports the numerical libraries.
_REPRODUCTION_NAMES = (
    "red-blue",
    "tagging",
    "convergence",
    "kalish",
    "suchow",
    "sunspots",
    "fitness",
    "coverage",
    "dominance",
    "species",
    "domains",
    "consolidation",
    "compositionality",
    "regularity",
    "mixed-priors",
    "tipping-point",
    "compression",
)


@dataclass(frozen=True)
class OutputFiles:
    """The files of one command.

    Attributes:
        always: The files that every run saves.
        data_dependent: The files that a run may or may not save, which is known only after it has computed.
        by_option: For each other file, a pair of an option's name and the value that requests the file. The value
            `...` stands for any value that is true.
    """

    always: tuple[str, ...]
    data_dependent: tuple[str, ...] = ()
    by_option: Mapping[str, tuple[str, Any]] = field(default_factory=dict)

    def list_names(self, options: Mapping[str, Any]) -> list[str]:
        """Return the names of the files that a run with `options` may save."""
        requested_names = [
            file_name
            for file_name, (option_name, value) in self.by_option.items()
            if (options.get(option_name) if value is ... else options.get(option_name) == value)
        ]
        return [*self.always, *self.data_dependent, *requested_names]


OUTPUT_FILES = {
    "transmit": OutputFiles(
        ("stationary.csv", "course.csv", "transmission.png"),
        by_option={
            "by_node.csv": ("by", "node"),
            "history.csv": ("record", ...),
            "transitions.csv": ("choices", ...),
            **dict.fromkeys(_MEASURE_FILE_NAMES, ("model", ...)),
        },
    ),
    "interact": OutputFiles(("measures.csv", "course.csv", "agents.csv", "interaction.png"), ("edges.csv",)),
    "evolve": OutputFiles(
        (
            "generations.csv",
            "largest_species.csv",
            "history.csv",
            "species.csv",
            "domains.csv",
            "compound.csv",
            "niches.png",
        )
    ),
    "contexts": OutputFiles(
        (MODEL_FILE_NAME, "contexts.csv", "models.csv", "events.csv", "rows.csv", "pareto_front.csv", "contexts.png"),
        ("held_out.csv", "boundaries.csv", "constants.csv"),
    ),
    "predict": OutputFiles(("predictions.csv",), ("verdicts.csv",)),
    "markov": OutputFiles(
        ("transitions.csv", "transitions.png"),
        ("states.csv", "counts.csv", "convergence.png"),
        by_option={"simulation.csv": ("simulate", ...)},
    ),
    "hmm train": OutputFiles(
        ("states.csv", "transitions.csv", "emissions.csv", "transitions.png"),
        by_option={MODEL_FILE_NAME: ("model", None)},
    ),
    "hmm decode": OutputFiles(("decoded.csv", "posteriors.png")),
    "prior": OutputFiles(("estimate.csv", "prior.png"), ("leaving.csv", "rules.csv", "counts.csv")),
    "measure": OutputFiles(_MEASURE_FILE_NAMES, ("contrasts.csv",)),
    "fit": OutputFiles(
        ("estimates.csv", "model.csv", "transitions.csv", "profiles.csv", "fit.png"), ("differences.csv",)
    ),
    "plan": OutputFiles(("designs.csv", "plan.png")),
    "reproduce": OutputFiles(("claims.csv",), tuple(f"{name}.png" for name in _REPRODUCTION_NAMES)),
    "sweep": OutputFiles(("summary.csv", "sweep.png"), ("results.csv", "series.csv", "failures.csv", "heatmap.png")),
}
