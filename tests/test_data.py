"""Time grids, tables and the automatic choices."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tsmissing as tsm
from tsmissing.api.auto import settle
from tsmissing.data.readings import Record
from tsmissing.data.table import Table

N = 80
HOURS = pd.date_range("2023-01-01", periods=96, freq="h")
OPEN = pd.date_range("2023-03-13", periods=900, freq="h")
OPEN = OPEN[(OPEN.day_of_week < 5) & (OPEN.hour >= 9) & (OPEN.hour < 13)][:N]
GRIDS = {
    **{
        f: pd.date_range("2023-01-31", periods=N, freq=f)
        for f in ("250ms", "10min", "D", "28D", "B", "W", "MS", "ME", "QE", "YS", "BME", "SMS")
    },
    **{
        f"day {d}": pd.date_range(f"2023-01-{d}", periods=N, freq=pd.DateOffset(months=1, day=d))
        for d in (15, 30)
    },
    "no Sundays": pd.bdate_range("2023-01-02", periods=N, freq="C", weekmask="1111110"),
    "opening hours": OPEN.tz_localize("America/New_York"),
    "hours in spring": pd.date_range("2023-03-24", periods=N, freq="h", tz="Europe/London"),
    "hours in autumn": pd.date_range("2023-10-28", periods=N, freq="h", tz="Europe/Paris"),
    "local days": pd.date_range("2023-03-01", periods=N, freq="D", tz="Europe/London", unit="s"),
    "local 6h": pd.date_range("2023-03-15", periods=N, freq="6h").tz_localize("Europe/Paris"),
    "UTC days": pd.date_range("2023-03-01", periods=N, tz="UTC").tz_convert("Europe/Paris"),
    "before 1677": pd.date_range("1500-01-01", periods=N, freq="YS", unit="s"),
    "periods": pd.period_range("2023-01", periods=N, freq="M"),
    "elapsed": pd.timedelta_range(0, periods=N, freq="5s"),
    "years": pd.RangeIndex(1900, 1900 + 5 * N, 5),
    "tenths": pd.Index(np.arange(N) * 0.1),
    "typed tenths": pd.Index(np.arange(N) / 10),
}


@pytest.mark.parametrize("name", GRIDS)
@settings(max_examples=12)
@given(absent=st.sets(st.integers(4, N - 12), max_size=20), seed=st.integers(0, 99))
def test_absent_rows_become_gaps_and_the_grid_continues(name, absent, seed):
    grid, rng = GRIDS[name], np.random.default_rng(seed)
    values = rng.normal(size=N - 10) * 10.0 ** rng.integers(-12, 12)
    values[list(absent)] = np.nan
    y = pd.Series(values, grid[:-10]).dropna()
    table = Table.of(pd.concat([y, y.iloc[:3]]).sample(frac=1, random_state=seed))
    np.testing.assert_array_equal(table.values[:, 0], values)
    pd.testing.assert_series_equal(
        pd.Series(table.grid.labels(0, N)), pd.Series(grid), check_exact=True
    )


@pytest.mark.parametrize("name", GRIDS)
def test_a_history_may_begin_before_the_series(name):
    later = Table.of(pd.Series(0.0, GRIDS[name][20:]))
    earlier = later.align(pd.Series(1.0, GRIDS[name][:30]), "history")
    assert (earlier.start, earlier.stop) == (-20, 10)
    pd.testing.assert_series_equal(pd.Series(earlier.index), pd.Series(GRIDS[name][:30]))


@given(
    seconds=st.sampled_from([5, 60, 600, 900, 3600, 86400]),
    share=st.floats(0.001, 0.15),
    missing=st.floats(0, 0.6),
    seed=st.integers(0, 999),
)
def test_jitter_is_snapped_and_no_reading_changes(seconds, share, missing, seed):
    rng, grid = np.random.default_rng(seed), pd.date_range("2024", periods=300, freq=f"{seconds}s")
    kept = np.r_[True, rng.random(298) > missing, True]
    values = np.where(kept, rng.normal(size=300), np.nan)
    jitter = pd.to_timedelta(rng.uniform(-share, share, 300) * seconds, "s").round("ms")
    table = Table.of(pd.Series(values, grid + jitter).dropna())
    np.testing.assert_array_equal(table.values[:, 0], values)
    assert list(table.index) == list(grid)


def test_a_long_outage_is_counted_right_despite_jitter():
    steps = np.r_[0:60, 9000:9060]
    seconds = steps * 600 + np.random.default_rng(0).integers(-20, 21, 120)
    table = Table.of(pd.Series(1.0, pd.Timestamp("2024") + pd.to_timedelta(seconds, "s")))
    np.testing.assert_array_equal(np.flatnonzero(table.observed), steps)


def test_a_week_with_one_absent_weekend_is_still_daily():
    days = pd.date_range("2024-01-01", periods=12)
    assert len(Table.of(pd.Series(1.0, days[days.day_of_week < 5])).values) == 12


def test_a_row_that_is_dropped_every_day_is_a_gap():
    hours = pd.date_range("2024-01-01", periods=500, freq="h")
    assert len(Table.of(pd.Series(1.0, hours[hours.hour % 4 != 2])).values) == 500


def test_empty_weekends_in_a_history_are_ignored():
    y = pd.Series(1.0, GRIDS["B"])
    assert Table.of(y).align(y[:8].asfreq("D"), "history").observed.sum() == 8


def test_closed_hours_set_the_cycles():
    assert Table.of(pd.Series(1.0, OPEN)).grid.cycles[:2] == (4, 20)


def test_the_repeated_hour_of_autumn_is_averaged_and_named():
    clock = GRIDS["hours in autumn"].tz_localize(None)
    table = Table.of(pd.Series(np.arange(N, dtype=float), clock))
    assert table.values[26, 0] == 26.5 and len(table.values) == N - 1
    assert "daylight saving" in table.notices[0]


@pytest.mark.parametrize(
    ("times", "message"),
    [
        (HOURS.insert(9, HOURS[9]), "duplicate timestamps.*2023-01-01 09:00"),
        (HOURS.insert(9, HOURS[9] - pd.Timedelta("30min")), "irregular.*08:30.*--freq"),
        (HOURS + pd.to_timedelta(np.random.default_rng(0).integers(0, 3600, 96), "s"), "--freq"),
        (HOURS.insert(0, pd.Timestamp("2032-01-02")), "2032-01-02.*mistyped"),
        (HOURS.insert(0, pd.Timestamp("2022-01-02")), "2022-01-02.*mistyped"),
    ],
)
def test_times_that_are_refused(times, message):
    with pytest.raises(tsm.InputError, match=message):
        Table.of(pd.Series(np.arange(len(times)), times))


def test_an_empty_column_stays_missing(daily, fitted):
    frame = pd.DataFrame({"none": np.nan, "level": daily})
    with pytest.warns(UserWarning, match="'none'"):
        fit = tsm.fit(frame)
    filled = fit.impute()
    assert list(filled.mean) == ["none", "level"] and filled.mean["none"].isna().all()
    assert np.isnan(filled.draws[..., 0]).all()
    np.testing.assert_array_equal(filled.draws[..., 1], fitted.impute().draws)
    assert filled.to_frame()["filled"].sum() == daily.isna().sum()


@pytest.mark.parametrize(
    "y",
    [
        [1, None, 3],
        pd.Series([1, None, 3], dtype="Int64"),
        pd.Series([1, None, 3], dtype=object),
        pd.Series([1, None, 3], dtype="float64[pyarrow]"),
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
