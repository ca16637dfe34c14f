from learnscape.worlds import load_sunspots


def test_series_covers_1749_to_2008():
    series = load_sunspots()
    assert len(series) == 3120
    assert series.sunspots[0] == 58
    assert str(series.month.iloc[-1].date()) == "2008-12-01"
