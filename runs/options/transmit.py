"""The options of `learnscape transmit`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from learnscape.agents.tasks.language_models import defaults as model_defaults
from learnscape.runs.options.graphs import DirectedOption, EndpointsOption, NodeLabelOption, WeightOption
from learnscape.runs.options.language_models import LanguageModelOptions
from learnscape.runs.options.shared import FileOptions
from learnscape.runs.options.user_code import LearnersOption, ReportersOption
from learnscape.worlds.transmission import defaults

TASK_HELP = """A task's file, your path.py:Name, or a name: two-languages, telephone, concepts, compositionality,
regularity, proportions, magnitudes, lines, functions or letter-spacing. A name can have parameters:
"compositionality(alpha=0.01)"."""
GRAPH_HELP = """A graph's file (docs/graphs.md), your path.py:name, or a name: chain, line, ring, star, complete,
lattice, tree, random, small-world, scale-free, communities or karate. A name can have parameters:
"small-world(degree=4, rewire=0.1)"."""
SIZE_HELP = f"""The number of nodes in a named graph. By default {defaults.SIZE}, or {model_defaults.SIZE} if each
update is a call of a language model."""
STEPS_HELP = f"""The number of generations. By default {defaults.STEPS}, or {model_defaults.STEPS} if each update is a
call of a language model."""
START_HELP = """A hypothesis, or rarest. By default, prior samples. For a language model without choices, a text file,
or a table whose column "text" has a row for each chain."""
SEED_HELP = f"""The random seed. By default one is generated, and reported. If each update is a call of a language model
it is {model_defaults.SEED}, so that a repeated command continues from the cache."""
SCHEDULE_HELP = """The update order: synchronous, shuffled, fixed or random. By default, synchronous on chain and line,
and random on every other graph."""
MINORITY_AT_HELP = "random, hubs (highest out-degree), edge (lowest out-degree), or nodes separated by commas."


@dataclass(frozen=True)
class TransmitOptions(LanguageModelOptions, FileOptions):
    """The options of `learnscape transmit`."""

    task: Annotated[str, typer.Argument(help=TASK_HELP)] = defaults.TASK
    graph: Annotated[str, typer.Option(help=GRAPH_HELP)] = defaults.GRAPH
    size: Annotated[int | None, typer.Option(help=SIZE_HELP)] = None
    steps: Annotated[int | None, typer.Option(help=STEPS_HELP)] = None
    bottleneck: Annotated[int | None, typer.Option(help="Utterances per learner. By default, the task's.")] = None
    rule: Annotated[str, typer.Option(help="sample, map, mean, or an exponent on the posterior.")] = defaults.RULE
    teachers: Annotated[str, typer.Option(help="one, or many: a teacher for each utterance.")] = defaults.TEACHERS
    schedule: Annotated[str | None, typer.Option(help=SCHEDULE_HELP)] = None
    start: Annotated[str | None, typer.Option(help=START_HELP)] = None
    minority: Annotated[str | None, typer.Option(help="A second task, for some of the nodes.")] = None
    minority_share: Annotated[float, typer.Option(help="The minority's share of the nodes.")] = defaults.MINORITY_SHARE
    minority_at: Annotated[str, typer.Option(help=MINORITY_AT_HELP)] = defaults.MINORITY_AT
    learners: LearnersOption = None
    model_reporters: ReportersOption = None
    words: Annotated[Path | None, typer.Option(help="For telephone: a table of word and frequency.")] = None
    directed: DirectedOption = None
    weight: WeightOption = None
    endpoints: EndpointsOption = None
    node_label: NodeLabelOption = None
    by: Annotated[str | None, typer.Option(help="Report by node or, if a task has groups, by hypothesis.")] = None
    record: Annotated[bool, typer.Option("--record", help="With --out, write every node's history.")] = False
    seed: Annotated[int | None, typer.Option(help=SEED_HELP)] = None
