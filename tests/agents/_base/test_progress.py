import pytest

from learnscape.agents._base.progress import MAX_CHUNK_COST, iterate_chunks, observe_progress, report_progress


@pytest.mark.parametrize(
    ("item_cost", "expected_stops", "expected_progress"),
    [(1, [5], []), (MAX_CHUNK_COST / 2, [2, 4, 5], [0, 2, 4, 5]), (MAX_CHUNK_COST * 2, [1, 2, 3, 4, 5], range(6))],
)
def test_chunks_are_bounded_and_reported(item_cost, expected_stops, expected_progress):
    reports = []
    with observe_progress(lambda *report: reports.append(report)):
        chunks = list(iterate_chunks("stage", 5, item_cost))
    report_progress("after the block", 0, 1)
    assert chunks == list(map(slice, [0, *expected_stops], expected_stops))
    assert reports == [("stage", completed, 5) for completed in expected_progress]
