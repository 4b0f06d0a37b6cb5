"""From flags to the library's objects: readings, a model and a method."""

import re
from argparse import Namespace
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

import tsmissing as tsm
from tsmissing.cli.flags import METHODS
from tsmissing.data.files.reader import Request
from tsmissing.data.files.sheet import Sheet
from tsmissing.data.files.sources import open_sheet
from tsmissing.data.readings import Readings, Record
from tsmissing.errors import InputError

NUMBER = r"\d*\.?\d+([eE][-+]?\d+)?"
AS_THEY_ARE = ("lags", "season", "trend", "drift", "spikes", "transform", "hidden_states", "delays")
# From a flag to the field that it sets.
NOISE = {"noise_scale": "scale", "varying_noise": "varying"}
SAMPLING = {"chains": "chains", "warmup": "warmup", "samples": "draws"}
FITTING = (*AS_THEY_ARE, *NOISE, *SAMPLING, "dynamics", "hidden", "noise")
FITTING += ("method", "measurement", "measurement_scale")


def read_file(args: Namespace, like: Record | None = None) -> tuple[Readings, pd.DataFrame | None]:
    """The readings and any covariates. Columns default to those of a saved model's record."""
    return read_sheet(args, _sheet(args), like)


def sheets_by_id(args: Namespace) -> dict[str, Sheet]:
    sheet = _sheet(args)
    column = sheet.find(args.id)
    blank = sheet.is_blank(column)
    if (lost := blank & ~sheet.blank_rows()).any():
        sheet.refuse(column, lost, "but every row needs an id. Fill it in.")
    rows = sheet.cells[~blank]
    ids = rows[column].astype(str).str.strip().array
    groups = rows.drop(columns=column).groupby(ids, sort=False)
    return {str(name): replace(sheet, cells=cells) for name, cells in groups}


def read_sheet(
    args: Namespace, sheet: Sheet, like: Record | None = None
) -> tuple[Readings, pd.DataFrame | None]:
    value, covariates, errors = args.value, args.covariate, args.errors
    if like is not None:
        value = value or _names(like.table.names)
        covariates = covariates or _names(like.covariates.names)
    constant = errors and len(errors) == 1 and re.fullmatch(NUMBER, errors[0])
    request = Request(
        time=args.time,
        value=value or [],
        na=args.na,
        dayfirst=args.dayfirst,
        freq=args.freq,
        tz=args.tz,
        errors=None if constant else errors,
        decimal=args.decimal,
        keep_codes=args.keep_codes,
        covariates=covariates,
    )
    readings, driving = request.applied_to(sheet)
    if driving is not None and args.command == "forecast":
        readings = _before_the_future(readings, driving)
    if constant:
        readings = replace(readings, errors=float(errors[0]))
    return readings, driving


def _before_the_future(readings: Readings, covariates: pd.DataFrame) -> Readings:
    """Last rows that hold covariates but no readings are the forecast's, not the history's."""
    record = Record.of(readings)
    stop = np.flatnonzero(record.informed.any(1))[-1] + 1
    if covariates.iloc[stop:].isna().to_numpy().all():
        return readings
    timed = {k: v.iloc[:stop] for k, v in vars(readings).items() if isinstance(v, pd.DataFrame)}
    first = covariates.index[stop]
    said = f"The rows from {first} on hold only covariates, so they are the future."
    return replace(readings, **timed, notices=(*readings.notices, said))


def model_of(args: Namespace) -> "tsm.Model":
    given = vars(args)
    fields = {name: given[name] for name in AS_THEY_ARE if name in given}
    if given.get("dynamics") == "linear":
        if "hidden" in given:
            raise InputError("Linear dynamics have no hidden units. Drop --hidden or --dynamics.")
        fields["dynamics"] = tsm.Linear()
    elif given.keys() & {"dynamics", "hidden"}:
        fields["dynamics"] = tsm.Net(**_renamed(given, {"hidden": "hidden"}))
    if given.keys() & {"noise", *NOISE}:
        shape = tsm.StudentT if given.get("noise") == "student-t" else tsm.Gaussian
        fields["noise"] = shape(**_renamed(given, NOISE))
    scale = _renamed(given, {"measurement_scale": "scale"})
    if given.get("measurement") == "exact":
        if scale:
            raise InputError("Exact readings have no scale. Drop --measurement-scale.")
        fields["measurement"] = tsm.Exact()
    elif scale or "measurement" in given:
        counts = given.get("measurement") == "counts"
        fields["measurement"] = (tsm.Counts if counts else tsm.Noisy)(**scale)
    return tsm.Model(**fields)


def method_of(args: Namespace) -> Any:
    name, settings = getattr(args, "method", "bayes"), _renamed(vars(args), SAMPLING)
    if settings and name != "bayes":
        raise InputError("--chains, --warmup and --samples go with --method bayes. Drop them.")
    return getattr(tsm, METHODS[name])(**settings)


def refuse_fitting_flags(args: Namespace) -> None:
    for name in FITTING:
        if name in args:
            flag = name.replace("_", "-")
            raise InputError(f"--model is fitted already. Drop --{flag}, or fit another.")


def _sheet(args: Namespace) -> Sheet:
    if args.file is None:
        raise InputError("Name a FILE to read, or a saved model with --model.")
    return open_sheet(args.file, args.encoding, args.sheet)


def _renamed(given: dict[str, Any], names: dict[str, str]) -> dict[str, Any]:
    return {field: given[flag] for flag, field in names.items() if flag in given}


def _names(names: pd.Index) -> list[str] | None:
    """None if the model was fitted to a bare array."""
    return list(names) if all(isinstance(name, str) for name in names) else None
