"""Time grids, tables and the automatic choices."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tsmissing as tsm
from tsmissing.api.auto import settle
from tsmissing.data.readings import Record
from tsmissing.data.table import Table

N = 80
GRIDS = [
    *(
        pd.date_range("2023-01-31", periods=N, freq=f)
        for f in ("10min", "D", "B", "W", "MS", "QE", "YS")
    ),
    pd.date_range("2023-01-15", periods=N, freq=pd.DateOffset(months=1)),
    pd.date_range("2023-03-24", periods=N, freq="h", tz="Europe/London"),
    pd.date_range("2023-03-01", periods=N, freq="D", tz="Europe/London", unit="s"),
    pd.period_range("2023-01", periods=N, freq="M"),
    pd.timedelta_range(0, periods=N, freq="5s"),
    pd.RangeIndex(1900, 1900 + 5 * N, 5),
    pd.Index(np.arange(N) * 0.1),
]


@pytest.mark.parametrize("grid", GRIDS, ids=lambda grid: str(grid[1]))
@given(absent=st.sets(st.integers(4, N - 12), max_size=35), seed=st.integers(0, 99))
def test_absent_rows_become_gaps_and_the_grid_continues(grid, absent, seed):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=N - 10) * 10.0 ** rng.integers(-12, 12)
    values[list(absent)] = np.nan
    table = Table.of(pd.Series(values, grid[:-10]).dropna().sample(frac=1, random_state=seed))
    np.testing.assert_array_equal(table.values[:, 0], values)
    pd.testing.assert_series_equal(pd.Series(table.grid.labels(0, N)), pd.Series(grid))

    later = Table.of(pd.Series(0.0, grid[20:]))
    earlier = later.align(pd.Series(1.0, grid[:30]), "history")
    assert (earlier.start, earlier.stop) == (-20, 10)


@pytest.mark.parametrize(
    "y",
    [
        [1, None, 3],
        pd.Series([1, None, 3], dtype="Int64"),
        pd.Series([1, None, 3], dtype=object),
        np.ma.masked_equal([1, -999, 3], -999),
        np.array([1, np.nan, 3], np.float32),
    ],
)
def test_every_spelling_of_a_gap(y):
    np.testing.assert_array_equal(Table.of(y).values[:, 0], [1, np.nan, 3])


def test_tables_align_by_column_name():
    frame = pd.DataFrame({"a": [1.0, 2], "b": [3.0, 4]})
    np.testing.assert_array_equal(Table.of(frame).align(frame[["b", "a"]], "history").values, frame)


def test_auto_finds_season_and_trend_only_where_they_are():
    co2 = settle(tsm.Model(), Record.of(tsm.co2()))
    assert (co2.season, co2.trend) == (52.18, True)
    noise = pd.Series(np.random.default_rng(0).normal(size=900), pd.date_range("2020", periods=900))
    plain = settle(tsm.Model(), Record.of(noise))
    assert (plain.season, plain.trend) == (None, None)
    assert settle(tsm.Model(), Record.of(noise + (noise.index.day_of_week > 4))).season == 7
