from hypothesis import given
from hypothesis import strategies as st

from learnscape.runs.sweeps.plan import Run
from learnscape.runs.sweeps.workers.dispatch import dispatch_runs


class FakePool:
    """Returns partial batches in random order. A crashing run causes the loss of every batch in flight."""

    def __init__(self, capacity, crashing_replicates, rng):
        self.capacity = capacity
        self.crashing_replicates = crashing_replicates
        self.rng = rng
        self.running_batches = []
        self.lost_batches = []

    def submit_batch(self, batch):
        assert batch
        self.running_batches.append(batch)
        assert len(self.running_batches) + len(self.lost_batches) <= self.capacity

    def wait_for_batch(self):
        if any(run.replicate in self.crashing_replicates for batch in self.running_batches for run in batch):
            self.lost_batches += self.running_batches
            self.running_batches = []
        if self.lost_batches:
            return self.lost_batches.pop(), None
        batch = self.running_batches.pop(self.rng.randrange(len(self.running_batches)))
        finished_count = self.rng.randint(1, len(batch))
        return batch, [run.replicate for run in batch[:finished_count]]


@given(
    run_count=st.integers(1, 200),
    capacity=st.integers(1, 6),
    crashing_replicates=st.sets(st.integers(0, 60), max_size=4),
    rng=st.randoms(use_true_random=True),
)
def test_dispatch_yields_each_run_once_and_fails_only_runs_that_crash_workers(
    run_count, capacity, crashing_replicates, rng
):
    runs = [Run(0, replicate) for replicate in range(run_count)]
    pool = FakePool(capacity, crashing_replicates, rng)
    outcomes = sorted(pair for batch in dispatch_runs(iter(runs), run_count, pool) for pair in batch)
    assert [run for run, _ in outcomes] == runs
    for run, outcome in outcomes:
        if run.replicate in crashing_replicates:
            assert "worker process terminated" in outcome.message
        else:
            assert outcome == run.replicate
