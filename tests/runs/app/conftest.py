import io
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

ROW_COUNT = 120


def build_uploads():
    """Return tables with two regimes, each with a property that a reader can get wrong."""
    rng = np.random.default_rng(0)
    load = rng.uniform(1, 10, ROW_COUNT).round(2)
    mode = rng.choice(["eco", "boost"], ROW_COUNT)
    noise = rng.normal(0, 0.2, ROW_COUNT)
    rows = np.arange(ROW_COUNT)
    dates = pd.Series(pd.date_range("2023-01-01", periods=ROW_COUNT))
    power = (np.where(mode == "eco", 2 * load + 5, 40 - 3 * load) + noise).round(3)
    machine = pd.DataFrame({"load": load, "mode": mode, "power": power})
    temp = np.sort(rng.uniform(0, 30, ROW_COUNT)).round(1)
    demand = (np.where(temp <= 15, 100 - 4 * temp, 3 * temp + 10) + noise).round(2)
    tables = {
        "sparse-column.csv": machine.assign(audit=np.where(rows % 10, np.nan, rows)),
        "missing-in-one-regime.csv": machine.assign(humidity=np.where(mode == "eco", temp, np.nan)),
        "missing-date.csv": machine.assign(date=dates.mask(rows == 7)),
        "cells-with-units.csv": machine.assign(load=[f"{value} kg" for value in load]),
        "target-first.csv": machine[["power", "load", "mode"]],
        "empty-column.csv": machine.assign(comment=np.nan),
        "sorted-ids.csv": pd.DataFrame({"id": rows + 1, "temp": temp, "power": demand}),
        "dated-step.csv": pd.DataFrame({"date": dates, "power": (np.where(rows < 70, 10, 50) + noise).round(2)}),
        "v-shape.csv": pd.DataFrame({"temp": temp, "power": demand}).sample(frac=1, random_state=0),
    }
    workbooks = {
        "dated.xlsx": {"sales": pd.DataFrame({"date": dates, "load": load, "power": load * (rows < 70) + noise})},
        "twosheets.xlsx": {"2023": machine, "2024": machine[:80].assign(power=power[:80] + 100)},
    }
    uploads = {name: table.to_csv(index=False).encode() for name, table in tables.items()}
    for name, sheets in workbooks.items():
        with pd.ExcelWriter(buffer := io.BytesIO()) as writer:
            for sheet_name, table in sheets.items():
                table.to_excel(writer, sheet_name=sheet_name, index=False)
        uploads[name] = buffer.getvalue()
    return uploads


@pytest.fixture(scope="session")
def uploads():
    """The content of each table, by file name. The target is `power`."""
    return build_uploads()


@pytest.fixture
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def read_files():
    """A function that returns the content of each file in a zip archive or a directory, by name."""

    def read_files(source, suffix=""):
        if isinstance(source, bytes):
            with zipfile.ZipFile(io.BytesIO(source)) as archive:
                return {name: archive.read(name) for name in archive.namelist() if name.endswith(suffix)}
        return {path.name: path.read_bytes() for path in Path(source).glob(f"*{suffix}")}

    return read_files
