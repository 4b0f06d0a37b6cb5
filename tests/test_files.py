"""Files as people save them give the readings that were written, or a message with the cause."""

import io
import re
import sys

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tsmissing as tsm
from tsmissing.data.files import sheet, sources

pytestmark = pytest.mark.filterwarnings("error")

NAN = np.nan
TIMES = pd.date_range("2024-02-10 21:00", periods=40, freq="3h")
FLOW = pd.Series(np.round(1000 * np.sin(np.arange(40.0)) + 400.25, 2), TIMES)
FLOW.iloc[[3, 17]] = NAN


def read(text, **options):
    return tsm.read(io.StringIO(text), **options)


def written(y=FLOW, head="time,flow", stamp="%Y-%m-%d %H:%M", number=repr, sep=","):
    rows = (f"{t:{stamp}}{sep}{'' if np.isnan(v) else number(v)}" for t, v in y.items())
    return "\n".join([head.replace(",", sep), *rows]) + "\n"


def daily(*cells):
    days = pd.date_range("2024-01-01", periods=len(cells))
    return "day\ty\n" + "".join(f"{d:%F}\t{c}\n" for d, c in zip(days, cells, strict=True))


def same(readings, expected=FLOW):
    np.testing.assert_array_equal(readings.values, expected)
    assert list(readings.values.index) == list(expected.index)


def german(value):
    return f"{value:,}".translate(str.maketrans(",.", ".,"))


CLEAN = written()
LINES = CLEAN.splitlines()
SPELLINGS = {
    "clean": CLEAN,
    "Windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "capitals": CLEAN.upper(),
    "tabs": written(sep="\t"),
    "bars": written(sep=" | "),
    "aligned": written(FLOW.dropna(), stamp="%FT%T", sep="    "),
    "decimal commas": written(number=lambda v: str(v).replace(".", ","), sep=";"),
    "thousands points": written(number=german, sep=";"),
    "thousands commas": written(number=lambda v: f'"{v:,}"'),
    "thousands spaces": written(number=lambda v: f"{v:,}".replace(",", "\u00a0")),
    "accountants": written(number=lambda v: f"(${-v})" if v < 0 else f"${v}"),
    "minus sign": written(number=lambda v: str(v).replace("-", "\u2212")),
    "units": written(number=lambda v: f"{v} m3/s"),
    "title": "Weir 4, monthly report\n\n" + CLEAN,
    "details": "Site,Weir 4\nHeight,12.5\nFrom,2024-02-10\n\n" + CLEAN,
    "small table first": "lat,lon,height\n51.5,0.1,12\n\n" + CLEAN,
    "comments": "# a, b, c, d\n#\n" + CLEAN + "# end, of, file\n",
    "commented header": "# made by a script\n# " + CLEAN,
    "no header": "\n".join(LINES[1:]),
    "units row": "\n".join([LINES[0], ",m3/s", *LINES[1:]]),
    "logger": "\n".join(["TOA5,weir,CR300,77", LINES[0], "TS,m3/s", ",Avg", *LINES[1:]]),
    "blank rows": "\n\n".join(LINES) + "\n,\n,\n",
    "total": CLEAN + "Total,16010\nSource: the weir\n",
    "joined": "\n".join([*LINES[:20], *LINES[:1], *LINES[15:]]),
    "joined with marks": "\n".join([*LINES[:20], "\ufeff" + LINES[0], *LINES[20:]]),
    "newest first": "\n".join([LINES[0], *LINES[:0:-1]]),
    "absent rows": written(FLOW.dropna()),
    "time last": "\n".join(",".join(line.split(",")[::-1]) for line in LINES),
    "other columns": "\n".join(
        ["row,site,sensor_id,qc,remark," + LINES[0]]
        + [f"{i},Weir,4711,{i % 3},ok,{line}" for i, line in enumerate(LINES[1:])]
    ),
    "pandas' row numbers": FLOW.rename_axis("time").reset_index(name="flow").to_csv(),
    "nameless series": FLOW.to_csv(),
    "date and clock": written(head="Date,Time,flow", stamp="%d.%m.%Y,%H.%M.%S"),
    "date and hour": written(head="date,hour,flow", stamp="%F,%H"),
    "bare clock": written(head="date,time,flow", stamp="%F,%H%M").replace(",0", ","),
    "numbered rows": "Plot 7\n#,time,flow\n"
    + "".join(f"{i},{x}\n" for i, x in enumerate(LINES[1:])),
    "parts": written(head="YYYY,MM,DD,hh,mm,flow", stamp="%Y,%m,%d,%H,%M"),
    "day of year": written(head="year,doy,hour,flow", stamp="%Y,%j,%H"),
    **{
        stamp: written(stamp=stamp)
        for stamp in (
            *("%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M %p", "%d-%b-%y %H:%M:%S", "%Y/%m/%d %H:%M"),
            *('"%a, %B %d, %Y %H:%M"', "%d.%m.%y %H:%M", "%Y%m%d%H%M", "%Y%m%dT%H%M%S"),
            *("%Y-%m-%dT%H:%M:%S.000", "%d %B %Y %Hh%M", "%Y-%m-%d %H"),
        )
    },
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_every_spelling_gives_the_same_readings(name):
    readings = read(SPELLINGS[name])
    same(readings)
    assert name in ("no header", "nameless series") or readings.values.name.lower() == "flow"


@settings(max_examples=40)
@given(
    values=st.lists(st.floats(allow_infinity=False, allow_nan=False), min_size=5, max_size=30),
    freq=st.sampled_from(["s", "15min", "h", "D", "W", "MS", "ME", "YS"]),
    stamp=st.sampled_from(["%F %T", "%d %b %Y %T", "%Y/%m/%d %I:%M:%S %p"]),
    dialect=st.sampled_from([",.", ";,", "\t.", ";.", "\t,"]),
    absent=st.sets(st.integers(3, 28)),
)
def test_readings_return_bit_for_bit(values, freq, stamp, dialect, absent):
    y = pd.Series([0.5, *values], pd.date_range("1999-12-31", periods=len(values) + 1, freq=freq))
    y.iloc[[i for i in absent if i < len(values)]] = NAN
    text = written(
        y, stamp=stamp, number=lambda v: repr(v).replace(".", dialect[1]), sep=dialect[0]
    )
    assert read(text, keep_codes=True).values.to_numpy().tobytes() == y.to_numpy().tobytes()


@settings(max_examples=150)
@given(name=st.sampled_from(list(SPELLINGS)), data=st.data())
def test_damaged_text_gives_readings_or_a_clear_error(name, data):
    text = SPELLINGS[name][:600]
    for _ in range(data.draw(st.integers(1, 4))):
        at = data.draw(st.integers(0, len(text)))
        new = data.draw(st.text('0123456789,;.:-+eE/ "\n\t#<TZ\u00e9', max_size=4))
        text = text[:at] + new + text[at + data.draw(st.integers(0, 6)) :]
    try:
        assert np.isfinite(read(text).values.dropna(how="all").max(axis=None))
    except tsm.InputError as error:
        assert str(error).rstrip(",").endswith((".", " "))


@pytest.mark.parametrize(
    ("times", "first", "second"),
    [
        ("2023-11 2023-12 2024-01", "2023-11", "2023-12"),
        ("Nov-23 Dec-23 Jan-24", "2023-11", "2023-12"),
        ("2023Q3 2023Q4 2024Q1", "2023-07", "2023-10"),
        ("2020-W52 2020-W53 2021-W01", "2020-12-21", "2020-12-28"),
        ("202311 202312 202401", "2023-11", "2023-12"),
        ("20240228 20240229 20240301", "2024-02-28", "2024-02-29"),
        ("45350 45351 45352", "2024-02-28", "2024-02-29"),
        ("1704067200000 1704070800000 1704074400000", "2024-01-01T00:00Z", "2024-01-01T01:00Z"),
        ("31/12/67 31/12/68 31/12/69", "1967-12-31", "1968-12-31"),
        ("2024-01-01T23:00 2024-01-01T24:00 2024-01-02T01:00", "2024-01-01 23:00", "2024-01-02"),
    ],
)
def test_other_ways_to_write_a_time(times, first, second):
    text = "date,y\n" + "".join(f"{time},{i}.5\n" for i, time in enumerate(times.split()))
    index = read(text).values.index
    assert (len(index), index[0], index[1]) == (3, pd.Timestamp(first), pd.Timestamp(second))


def test_spacing_tells_days_from_months():
    months = pd.Series(np.arange(30) ** 2.0, pd.date_range("2020", periods=30, freq="MS"))
    for stamp in ("%d/%m/%Y", "%m/%d/%Y"):
        same(read(written(months, stamp=stamp)), months)
    one_year = written(months[:12], stamp="%d/%m/%Y")
    with pytest.raises(tsm.InputError, match="--dayfirst"):
        read(one_year)
    same(read(one_year, dayfirst=True), months[:12])
    assert read(one_year, dayfirst=False).values.index[-1] == pd.Timestamp("2020-01-12")


def test_a_table_of_years_by_months_is_one_series():
    months = ",".join(pd.date_range("2020", periods=12, freq="MS").strftime("%b"))
    rows = (
        ",".join(map(str, [2020 + y, *(1.5 * (12 * y + m) for m in range(12))])) for y in (0, 1)
    )
    expected = pd.Series(1.5 * np.arange(24), pd.date_range("2020", periods=24, freq="MS"))
    same(read("\n".join([f"Year,{months}", *rows])), expected)


@pytest.mark.parametrize(
    "text",
    ["y\n\n1.5\n\nNA\n2.25\n", "Level\n\ny\n\n1,5\n \n-\n2,25", "y\n\n1,5\n#NV\n#N/D\n2,25\n"],
)
def test_a_blank_line_in_a_lone_column_is_a_gap(text):
    np.testing.assert_array_equal(read(text).values, [NAN, 1.5, NAN, NAN, 2.25])


@pytest.mark.parametrize("reverse", [False, True])
def test_a_zone_keeps_both_of_the_repeated_hours(reverse):
    times = pd.date_range("2023-11-04 23:00", periods=12, freq="30min", tz="America/Chicago")
    y = pd.Series(np.arange(12) ** 2.0, times)
    rows = y[::-1] if reverse else y
    same(read(written(rows), tz="America/Chicago"), y)
    offsets = read(written(rows, stamp="%FT%T%z"))
    assert [t.isoformat() for t in offsets.values.index] == [t.isoformat() for t in times]


def test_freq_averages_irregular_rows():
    text = "t,y\n2024-01-01 07:13,1\n2024-01-01 19:40,2\n2024-01-02 23:59,5\n2024-01-04 00:07,9\n"
    with pytest.raises(tsm.InputError, match="--freq"):
        read(text)
    same(read(text, freq="day"), pd.Series([1.5, 5, NAN, 9], pd.date_range("2024", periods=4)))


@pytest.mark.parametrize(
    ("times", "freq", "means"),
    [
        ([0, 1, 2, 3, 4, 5], 2, [0.5, 2.5, 4.5]),
        ([0.1, 0.2, 0.3, 0.4, 0.5, 0.6], 0.2, [0.5, 2.5, 4.5]),
        ([0, 9, 21, 28], 10, [0, 1, 2, 3]),
    ],
)
def test_freq_gives_numbered_steps_equal_shares(times, freq, means):
    text = "time,y\n" + "".join(f"{time},{i}\n" for i, time in enumerate(times))
    assert list(read(text, freq=freq).values) == means


def test_a_note_with_commas_may_follow_a_long_table():
    y = pd.Series(np.sin(np.arange(500)), pd.date_range("2024", periods=500))
    same(read(written(y) + "Source: weir, county, 2024\n"), y)


@pytest.mark.parametrize(
    ("cells", "missing"),
    [
        ([-3.5, 4, -9999, 12, -999.9], [-9999, -999.9]),
        ([0, 8100, -999, 15], [-999]),
        ([10, 350, 999, 120, 999], [999]),
        ([1.5, 2, 9.96921e36], [9.96921e36]),
        ([-1200, 900, -999, 1100, -99], []),
        ([1012, 1004, 999, 1020], []),
        ([0, 2, 14, 99, 1], []),
        ([97.5, 99.9, 98, 99.9], []),
    ],
)
def test_codes_are_told_from_readings(cells, missing):
    readings = read(daily(*cells))
    np.testing.assert_array_equal(readings.values, [NAN if c in missing else c for c in cells])
    assert all(f"{code:g}" in "".join(readings.notices) for code in missing)
    np.testing.assert_array_equal(read(daily(*cells), keep_codes=True).values, cells)


def test_a_suspected_code_can_be_declared_as_the_notice_says():
    text = daily(*range(12), -1234567, -1234567)
    code = re.search(r"--na=(.*)\.", read(text).notices[0])[1]
    assert read(text, na=code).values.isna().sum() == 2


def test_words_limits_and_declared_codes():
    text = daily(1.25, "frozen", "< 0.5", "-inf", ">8", "#DIV/0!", "-1.0", 3)
    readings = read(text, na=-1)
    np.testing.assert_array_equal(readings.values, [1.25, *[NAN] * 6, 3])
    assert list(readings.upper.dropna()) == [0.5] and readings.upper.idxmax().day == 3
    assert list(readings.lower.dropna()) == [8] and readings.lower.idxmax().day == 5
    assert all(word in readings.notices[0] for word in ("'frozen' (1)", "-inf", "'-1'"))
    assert read(text, na=["< 0.5"]).upper is None


def test_columns_are_chosen_by_name_in_any_case():
    text = "Day,Air Temp,sd,Soil\n2024-01-01,1.5,0.1,4\n2024-01-02,2.5,0.2,7\n"
    assert list(read(text).values) == ["Air Temp", "sd", "Soil"]
    readings = read(text, value=["air_temp"], errors="SD")
    assert readings.errors["Air Temp"].tolist() == [0.1, 0.2]


def test_a_doubtful_mark_is_settled_by_the_user():
    text = daily("1,234", "987", "2,500")
    with pytest.raises(tsm.InputError, match=r"line 2.*'1,234'.*--decimal"):
        read(text)
    assert list(read(text, decimal=".").values) == [1234, 987, 2500]
    assert list(read(text, decimal=",").values) == [1.234, 987, 2.5]
    timed = read("time\ty\n1,000\t4\n1,125\t2\n1,250\t7\n", decimal=",")
    assert list(timed.values.index) == [1, 1.125, 1.25]


@pytest.mark.parametrize("decimal", [None, ","])
def test_a_workbook_s_own_numbers_ignore_the_decimal_comma_of_its_text(decimal):
    book = openpyxl.Workbook()
    for row in [("time", "typed", "text"), (1, 1.234, "1,5"), (2, 2.345, "2,5"), (3, 3, "3,25")]:
        book.active.append(row)
    book.save(file := io.BytesIO())
    values = tsm.read(io.BytesIO(file.getvalue()), decimal=decimal).values
    assert values.to_dict("list") == {"typed": [1.234, 2.345, 3], "text": [1.5, 2.5, 3.25]}


def test_a_workbook_with_notes_and_a_title(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    page = book.create_sheet("Data")
    for row in [["Weir 4"], [], [None, "time", "flow"]]:
        page.append(row)
    for time, value in FLOW.items():
        page.append([None, time - pd.Timedelta("4ms"), "#N/A" if np.isnan(value) else value])
    page.cell(4, 2, TIMES[0])
    book.save(tmp_path / "weir.xlsx")
    same(tsm.read(tmp_path / "weir.xlsx"))
    with pytest.raises(tsm.InputError, match=r"Choose from.*Data"):
        tsm.read(tmp_path / "weir.xlsx", sheet=0)


def test_parquet_keeps_its_zone(tmp_path):
    y = FLOW.tz_localize("Asia/Tokyo")
    y.to_frame("flow").assign(site="weir").to_parquet(tmp_path / "a.parquet")
    readings = tsm.read(tmp_path / "a.parquet")
    same(readings, y)
    assert str(readings.values.index.tz) == "Asia/Tokyo"
    y.to_frame("flow").assign(sent=y.index).to_parquet(tmp_path / "b.parquet")
    with pytest.raises(tsm.InputError, match=r"'sent'.*not a number"):
        tsm.read(tmp_path / "b.parquet", value="sent")


@pytest.mark.parametrize(
    ("content", "module", "name"),
    [(b"PK\x03\x04", "openpyxl", "excel"), (b"PAR1", "pyarrow.parquet", "parquet")],
)
def test_a_missing_extra_is_named(content, module, name, monkeypatch):
    with pytest.raises(tsm.InputError, match="not a whole"):
        tsm.read(io.BytesIO(content))
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(tsm.InputError, match=re.escape(f"tsmissing[{name}]")):
        tsm.read(io.BytesIO(content))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_must_be_named(encoding):
    content = written(head="time,d\u00e9bit").encode(encoding)
    with pytest.raises(tsm.InputError, match="--encoding"):
        tsm.read(io.BytesIO(content))
    assert tsm.read(io.BytesIO(content), encoding=encoding).values.name == "d\u00e9bit"


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("", {}, "empty"),
        ("time,y\n", {}, "no readings"),
        ("1,7\n5,2\n3,3\n", {}, "not a header"),
        ("t,y\n2024-01-01,1,5\n2024-01-02,2,5\n", {}, "past the last name"),
        (daily(1, "about 2", 3), {}, "line 3.*'about 2'.*--na"),
        ('t,y,note\n1,2,"a\n2,3,b\n3,5,"c\n', {}, "quotation mark near line 2"),
        (daily("1.5D+02", "2.5D+01", "4.0D+01"), {}, "not a number"),
        ("Tag,y\n1. Mai 2023,2\n3. Mai 2023,5\n", {}, "line 2.*not a date"),
        (daily(1, "2k", 3), {}, "'2k'"),
        (daily(1, "2.5 #checked", 3), {}, "line 3.*not a number"),
        ("t,y\n1,4\n2,3\n", {"freq": pd.Timedelta("1h")}, "not dates"),
        (daily(1, 2), {"value": "z"}, "no column 'z'.*'y'"),
        (daily(1, 2), {"tz": "Mars/Olympus"}, "not a time zone"),
        (daily(1, 2), {"freq": "often"}, "not a spacing"),
        ("t,a,b\n1,,2\n2,,5\n", {"value": "a"}, "a has no observed values"),
        (CLEAN.replace("2024-02-12 03", "2024-02-31 03"), {}, "line 12.*2024-02-31"),
        (CLEAN.replace("2024-02-10", "2O24-02-10"), {}, "line 2.*2O24"),
        (CLEAN.replace("2024-02-12 03:00", ""), {}, "line 12.*no time"),
        (CLEAN.replace("2024-02-12 03", "2204-02-12 03"), {}, "2204.*mistyped"),
        ("t,y\n2024-03-31 02:30,1\n", {"tz": "Europe/Paris"}, "skipped"),
        (pd.DataFrame(np.eye(22) * 2.5).add_prefix("y").to_csv(), {}, "limit of 20.*--value"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_refusals(text, options, message):
    with pytest.raises(tsm.InputError, match=message):
        read(text, **options)


@pytest.mark.parametrize(
    ("module", "limit"), [(sources, "MOST_BYTES"), (sheet, "MOST_CELLS"), (sheet, "MOST_COLUMNS")]
)
def test_size_limits(module, limit, monkeypatch):
    monkeypatch.setattr(module, limit, 1)
    with pytest.raises(tsm.InputError, match="limit of"):
        read(CLEAN)
