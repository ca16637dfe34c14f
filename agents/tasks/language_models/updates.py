"""The updates of a transmission world whose learners are calls of language models."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from numpy.random import Generator
from numpy.typing import NDArray

from learnscape.agents._base.errors import InputError
from learnscape.agents._base.progress import report_progress
from learnscape.agents.tasks.language_models.calls import Backend, Request
from learnscape.agents.tasks.language_models.pool import CallPool
from learnscape.agents.tasks.language_models.replies import (
    FailedReply,
    ReplyParser,
    format_failures,
    get_transmitted_text,
    warn_of_failures,
)

__all__ = ["INPUT_FIELD", "CallKernel", "ModelLearner", "sample_seeds"]

INPUT_FIELD = "{input}"
#: Some servers store a seed in a signed integer of 32 bits.
SEED_LIMIT = 2**31
#: A run whose first replies all fail stops after this many, since further calls would be wasted.
MAX_INITIAL_FAILURES = 50


class ModelLearner(NamedTuple):
    """How the learners of one task call their model. The prompt of `template` contains INPUT_FIELD."""

    backend: Backend
    template: Request
    parser: ReplyParser
    cache_path: Path | None

    def submit_texts(self, pool: CallPool, number: int, texts: Sequence[str], seed: int) -> None:
        """Submit to `pool`, under `number` and with `seed`, the request of a learner who receives `texts`."""
        prompt = self.template.prompt.replace(INPUT_FIELD, "\n\n".join(texts))
        pool.submit_request(number, self.template._replace(prompt=prompt, seed=seed), self.backend, self.cache_path)


def sample_seeds(count: int, rng: Generator) -> list[int]:
    """Return `count` seeds from `rng`. They do not depend on how the count is split among calls."""
    return (rng.random(count) * SEED_LIMIT).astype(int).tolist()


class CallKernel:
    """The `UpdateKernel` for `learners`, one for each task, each of whom receives `bottleneck` texts.

    An update is submitted as soon as its teachers have replied. So under any schedule a slow reply delays only the
    updates that depend on it, and a chain need not wait for the others to finish their generation.
    """

    def __init__(self, learners: Sequence[ModelLearner], bottleneck: int) -> None:
        self._learners = learners
        self._bottleneck = bottleneck
        self._has_valid_reply = False

    def __call__(
        self,
        hypotheses: NDArray,
        task_indices: NDArray,
        teacher_rows: NDArray,
        start_row: int,
        end_row: int,
        rng: Generator,
    ) -> int:
        """Fill the rows from `start_row` to `end_row` of the `UpdateBatch` in the first arguments, using `rng`."""
        rows = range(start_row, end_row)
        seeds = dict(zip(rows, sample_seeds(len(rows), rng), strict=True))
        awaited_rows = {row: {teacher for teacher in teacher_rows[row].tolist() if teacher in rows} for row in rows}
        learner_rows = defaultdict(list)
        for row, teachers in awaited_rows.items():
            for teacher in teachers:
                learner_rows[teacher].append(row)
        pool = CallPool()

        def submit_if_ready(row: int) -> None:
            if not awaited_rows[row]:
                teachers = teacher_rows[row].repeat(self._bottleneck // teacher_rows.shape[1])
                texts = list(map(get_transmitted_text, hypotheses[teachers]))
                self._learners[task_indices[row]].submit_texts(pool, row, texts, seeds[row])

        with pool:
            for row in rows:
                submit_if_ready(row)
            for completed_count, (row, reply) in enumerate(pool.iterate_replies(), 1):
                received_text = get_transmitted_text(hypotheses[teacher_rows[row, 0]])
                hypotheses[row] = self._learners[task_indices[row]].parser.parse_reply(reply, received_text)
                self._has_valid_reply |= not isinstance(hypotheses[row], FailedReply)
                if not self._has_valid_reply:  # by row, because short replies arrive first
                    _check_initial_replies(hypotheses[start_row:end_row][:MAX_INITIAL_FAILURES])
                report_progress("Replies", completed_count, len(rows))
                for learner_row in learner_rows[row]:
                    awaited_rows[learner_row].remove(row)
                    submit_if_ready(learner_row)
        warn_of_failures(hypotheses[start_row:end_row].tolist())
        return 0


def _check_initial_replies(first_hypotheses: NDArray) -> None:
    """Raise InputError if `first_hypotheses` are MAX_INITIAL_FAILURES failed replies."""
    has_all_failed = all(isinstance(hypothesis, FailedReply) for hypothesis in first_hypotheses)
    if has_all_failed and len(first_hypotheses) == MAX_INITIAL_FAILURES:
        reasons = format_failures(hypothesis.reason for hypothesis in first_hypotheses)
        raise InputError(
            f"The first {MAX_INITIAL_FAILURES} replies all failed: {reasons}. The last was "
            f"{first_hypotheses[-1].reply!r:.200}.",
            remedy="Change {prompt} or, if they are truncated, raise {max_tokens}.",
        )
