"""Every threshold on which the search bases a decision. Lengths are in nats.

Numerical tolerances, and the settings of a solver, are beside the code that uses them.
"""

from dataclasses import dataclass

__all__ = ["THRESHOLDS", "SearchThresholds"]


@dataclass(frozen=True)
class SearchThresholds:
    """The thresholds of the search, by the step that uses them. `benchmarks/contexts*.py` measure their effects."""

    # Rows
    #: Contexts are found in a random sample of this many rows.
    search_row_count: int = 3000
    #: Their constants and boundaries are then refitted to a sample of this many.
    refinement_row_count: int = 50_000
    #: Where the model of the sample fails, up to this many rows are added to the sample.
    rare_regime_row_count: int = 300
    #: Formulas evolve, and direct fits are made, on this many rows.
    fitting_row_count: int = 1000
    #: Many candidates are ranked on this many rows, and only the best are fitted to all.
    screening_row_count: int = 200
    #: A context needs this many rows. Fewer cannot justify a term either.
    min_context_rows: int = 6

    # Noise
    #: At most this fraction of a context's rows can be gross errors. Any more are part of the noise.
    max_outlier_fraction: float = 0.06
    #: The tail of the noise is extrapolated from this fraction of the rows, those with the largest residuals.
    tail_fraction: float = 0.2
    #: The expected fraction of the flagged gross errors that belong to that tail.
    outlier_false_discovery_rate: float = 0.05
    #: The prior probability of a gross error.
    outlier_probability: float = 0.02
    #: A residual, or a difference between formulas, of up to this many standard deviations is consistent with noise.
    noise_z_score: float = 3
    #: Residuals whose dependence on the inputs has a lower z-score than this are noise.
    dependence_z_score: float = 3.5
    #: Noise is at most this autocorrelated in time. Anything slower is a trend or a change.
    max_autocorrelation: float = 0.93
    #: A formula is precise if its error is below this fraction of the target's standard deviation.
    precise_relative_error: float = 0.1
    #: A single law is likely if a power law with one factor has a lower error than this fraction.
    promising_relative_error: float = 0.3
    #: Residuals are mostly noise if less than this fraction of their variance is predictable.
    max_predictable_fraction: float = 0.4

    # Formulas
    #: A formula is rejected if, among the rows, it is over this many target ranges from the middle of that range.
    max_interpolation_deviation: float = 3
    #: The largest extra length of a constant that needs many digits because the noise is small.
    max_precision_length: float = 2
    #: A logistic curve imitates a boundary if less than this fraction of the rows are on its slope.
    min_transition_fraction: float = 0.1
    #: Any formula may imitate one if its values skip this fraction of their range.
    max_gap_fraction: float = 0.25
    #: A formula is clearly better than another if its description is shorter by this much, plus an amount per row.
    clear_improvement: float = 3
    clear_improvement_per_row: float = 0.02
    #: A formula fits a context if its mean squared error exceeds the best formula's by at most this fraction, and it
    #: is wrong on at most this fraction of the rows.
    max_excess_squared_error: float = 0.25
    max_wrong_fraction: float = 0.01
    #: Of the candidates from one method, and between searches, this many are kept.
    shortlist_size: int = 4
    #: Of those, this many are refitted to all rows.
    refit_count: int = 2
    #: The number of inputs that a niche world reads, and that a direct fit reads.
    max_world_inputs: int = 6
    max_direct_inputs: int = 9
    #: The most terms in a directly fitted sum of monomials, and of hinges, logistic curves and decays.
    max_direct_terms: int = 4
    #: The most terms in any sum.
    max_term_count: int = 40
    #: A formula with more nodes than this is suspected to approximate a simpler one, or several.
    large_formula_size: int = 14
    #: A formula, apart from its linear terms, has at most this many nodes.
    max_formula_size: int = 36

    # Effort. `ContextRegressor.effort` multiplies the budget and the numbers of attempts.
    #: The generations of one search, and of all searches.
    search_generations: int = 24
    generation_budget: int = 2880
    #: Bounds on the failed searches in a context whose residuals are not noise, and on the attempts to split it.
    #: Between them, there are this many attempts times the fraction of the residual variance that is predictable.
    min_attempts: int = 3
    max_attempts: int = 8
    attempts_per_predictable_fraction: float = 20
    #: The attempts for a context whose residuals are noise, but whose formula is large or imprecise.
    speculative_attempts: int = 2
    #: The searches for one formula for two precise contexts whose formulas meet.
    merge_attempts: int = 5

    # Boundaries
    #: A predicate must lower the error of the whole table by about this fraction.
    split_penalty_per_row: float = 0.007
    #: The depth of a tree, and of the last tree if residuals are not noise, as with a curved boundary.
    max_tree_depth: int = 5
    curved_boundary_depth: int = 10
    #: While a tree is grown, a predicate's score is its purity minus this multiple of its length.
    predicate_length_weight: float = 0.3
    #: A purity gain below this multiple of the total variance of the responsibilities is attributed to chance.
    min_relative_purity_gain: float = 8
    #: An oblique predicate has at most this many columns, none with a smaller share of the largest coefficient.
    max_oblique_columns: int = 5
    min_relative_coefficient: float = 0.08
    #: If the noise of two contexts differs by over this factor, a shared formula is refitted with weights.
    max_unweighted_noise_ratio: float = 1.5
    #: A row is near a boundary if a step of this many standard deviations in each numeric column crosses it.
    boundary_step_size: float = 0.06
    #: A context keeps its search history if at most this fraction of its rows changes.
    max_changed_row_fraction: float = 0.1
    #: A change in a series is noticeable only against this fraction of the series' standard deviation.
    noticeable_change: float = 0.2
    #: The length of a parameter in the test of whether a series is stationary, as a multiple of log(row_count). With
    #: the usual 1/2, AR(1) noise fails it one time in eight.
    stationarity_parameter_length: float = 0.7
    #: A column of up to this many distinct integers may hold codes.
    max_code_count: int = 30
    #: It does if successive codes differ by over this fraction of the mean squared difference between any two.
    #: No monotonic effect exceeds 3/4.
    code_roughness: float = 0.76

    # The printed model
    #: Rounding may move a constant by this many standard errors, in a precise fit and in any other.
    precise_rounding_z_score: float = 2
    noisy_rounding_z_score: float = 0.25
    #: Rounding one constant raises the error, and simplifying a noisy law moves its mean, by at most this fraction.
    max_rounding_loss: float = 0.02
    #: The optimism from searching for a law, as a multiple of its model length, if there are many variables.
    selection_optimism: float = 1.25
    #: The weight of the law in the predictions that its refinement approximates.
    law_weight: float = 0.2
    #: A term of a refinement must remove this fraction of the noise variance.
    min_term_gain: float = 0.0015
    #: After the last row, the effects of time in a refinement fade out over this fraction of the time span.
    fade_fraction: float = 0.1
    #: Precise laws with more nodes than this in all are approximations.
    max_exact_size: int = 72
    #: Beyond the data, an approximate law may move by this many target ranges, plus this many for each column range.
    max_extrapolation_offset: float = 0.15
    max_extrapolation_slope: float = 3
    #: That is tested up to this many column ranges away, for a law that leaves only noise and for any other.
    near_probe_distance: float = 0.1
    far_probe_distance: float = 10

    #: Each model on the Pareto front lowers the error of the last by this fraction, and there are about this many.
    min_front_gain: float = 0.02
    max_front_size: int = 6

    # Updates
    #: The probability that most models fail on a row, where their context applies and where it does not.
    failure_probability_inside: float = 0.05
    failure_probability_outside: float = 0.8
    #: There is drift if new constants shorten the description by the model's length, plus this, plus an amount per row.
    min_drift_gain: float = 10
    min_drift_gain_per_row: float = 0.05
    #: A boundary has moved if moving it corrects at least this number, and this fraction, of the new rows.
    min_corrected_rows: int = 3
    min_corrected_fraction: float = 0.01
    #: If over this fraction of a context's new rows fail, the whole context does. The other rows are assumed to lie
    #: where the old and the new formula happen to agree.
    total_failure_fraction: float = 0.7
    #: An existing formula explains a group of failing rows if it is correct on over this fraction of them.
    min_explained_fraction: float = 0.9
    #: A column separates old rows from new rows if the new range covers less than this fraction of the old rows, or
    #: less than 1 − tolerance / new_row_count. The range of a random sample leaves out about 2 / new_row_count.
    min_range_coverage: float = 0.5
    range_coverage_tolerance: float = 8


THRESHOLDS = SearchThresholds()
