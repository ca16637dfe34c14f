"""The report of `learnscape plan`."""

from dataclasses import asdict, replace

from learnscape.agents._base.validation import resolve_seed
from learnscape.agents.tasks.base import Task
from learnscape.analysis.priors.planning import MAX_UNDETERMINED_RATE, plan_experiment
from learnscape.runs.options.plan import PlanOptions
from learnscape.runs.readers.tasks import load_task
from learnscape.runs.reports.figures import defer_plot
from learnscape.runs.reports.progress import show_progress
from learnscape.runs.reports.report import Report

__all__ = ["build_plan_report"]


def build_plan_report(options: PlanOptions) -> Report:
    """Load the task that `options` names, and report the result of `plan_experiment`."""
    options = replace(options, seed=resolve_seed(options.seed), generations=options.generations or None)
    task = load_task(options.task, **options.file_format)
    with show_progress("Simulating designs") as update_progress:
        plan = plan_experiment(
            task,
            options.participants,
            bottleneck=options.bottleneck,
            start=options.start,
            generations=options.generations,
            with_task=options.with_task,
            replicates=options.replicates,
            seed=options.seed,
            progress=update_progress,
        )
    best_design = plan.attrs["best"]
    method_note = (
        f"Each design was simulated {options.replicates:,} times with seed {options.seed}, so small differences are "
        "sampling noise. A design has as many complete chains as the participants allow. Bias, error and width are "
        "computed over the determined results, and coverage counts undetermined results as covered."
    )
    return Report(
        "plan",
        asdict(options),
        title=f"Designs for {options.participants:,} participants of {task.name} (start: {options.start})",
        tables={"designs": plan},
        metadata={"best": best_design},
        notes=[_format_recommendation(best_design, task, with_task=options.with_task), method_note],
        figures={"plan": defer_plot("plot_plan", plan, figure_size=(8, 4))},
    )


def _format_recommendation(best_design: tuple[int, int] | None, task: Task, *, with_task: bool) -> str:
    if best_design is not None:
        chain_count, chain_length = best_design
        return (
            f"Run {chain_count} × {chain_length} (chains × generations): no design with more chains is as precise and "
            "as rarely undetermined."
        )
    if task.statistic != "share":
        remedies = "more participants, a smaller --bottleneck, or --start prior"
    elif with_task:
        remedies = "more participants, a smaller --bottleneck, or --start even"
    else:
        remedies = "more participants, a smaller --bottleneck, --start even, or --with-task"
    return f"Every design is undetermined in more than {MAX_UNDETERMINED_RATE:.0%} of its replicates. Try {remedies}."
