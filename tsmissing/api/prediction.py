"""Joint draws over a stretch of time, and their summaries."""

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from tsmissing.api.notebook import card
from tsmissing.api.scoring import central, scores
from tsmissing.data.readings import Readings
from tsmissing.data.table import Table
from tsmissing.errors import InputError, require_whole

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_SIMULATED_VALUES = 50_000_000
MOST_COVARIANCE_ROWS = 20_000
REDUCTIONS: dict[str, Any] = {"sum": np.sum, "mean": np.mean, "min": np.min, "max": np.max}


class Prediction:
    """Draws of a series over `index`. Summaries are labelled like the series that was fitted.

    Only the drawn values are stored, so readings stay exact and cost nothing. `notices` lists
    what to keep in mind.
    """

    def __init__(
        self,
        table: Table,
        drawn: np.ndarray,
        samples: np.ndarray,
        means: np.ndarray | None,
        notices: tuple[str, ...],
        context: Table | None = None,
    ) -> None:
        """`samples` is (draws, cells marked in `drawn`). `context` is plotted before them."""
        self._table, self._drawn, self._samples, self._context = table, drawn, samples, context
        self._means = samples[0] + self._deviations.mean(0) if means is None else means
        self._is_forecast, self.notices = context is not None, notices

    @cached_property
    def index(self) -> pd.Index:
        return self._table.index

    @cached_property
    def draws(self) -> np.ndarray:
        """(draws, time) or (draws, time, variables). Each is one joint path."""
        return self.sample(len(self._samples))

    def sample(self, count: int) -> np.ndarray:
        """At most `count` of `draws`, spread over all the chains, without building the rest."""
        available = len(self._samples)
        count = min(require_whole("count", count, 1), available)
        chosen = np.arange(count) * available // count if count < available else slice(None)
        draws = self._spread(self._samples[chosen])
        return draws[..., 0] if self._table.is_flat else self._table.widened(draws)

    @property
    def mean(self) -> Any:
        return self._label(self._spread(self._means))

    @property
    def median(self) -> Any:
        return self.quantile(0.5)

    @property
    def std(self) -> Any:
        std = self._deviations.std(0, ddof=int(len(self._samples) > 1))
        return self._label(self._spread(std, self._if_read(0.0)))

    def quantile(self, q: float | Sequence[float] | np.ndarray) -> Any:
        """Several `q` give a column for each, or a first axis if the series was a bare array."""
        levels = np.asarray(q, float)
        if not ((levels >= 0) & (levels <= 1)).all():
            raise InputError(f"q must lie between 0 and 1, not {q!r}.")
        values = self._spread(np.quantile(self._samples, levels, axis=0))
        if not levels.ndim:
            return self._label(values)
        each = [self._label(v) for v in values]
        return pd.concat(each, axis=1, keys=levels) if self._table.is_labelled else np.stack(each)

    def interval(self, level: float = 0.9) -> tuple[Any, Any]:
        """The lower and upper ends of the central interval of probability `level`."""
        lower, upper = central(level)
        return self.quantile(lower), self.quantile(upper)

    def cov(self) -> Any:
        """The covariance between times, or between (time, variable) pairs."""
        size = require_whole("The covariance's side", self._drawn.size, 1, MOST_COVARIANCE_ROWS)
        centred = self._deviations - self._deviations.mean(0)
        matrix, cells = np.zeros((size, size)), self._drawn.ravel()
        matrix[np.ix_(cells, cells)] = centred.T @ centred / max(len(centred) - 1, 1)
        if not self._table.is_labelled:
            return matrix
        pairs = pd.MultiIndex.from_product([self.index, self._table.names])
        labels = self.index if self._table.is_flat else pairs
        return pd.DataFrame(matrix, labels, labels)

    def exceedance(self, threshold: float) -> Any:
        """The probability at each time of a value above `threshold`."""
        readings = self._if_read(self._table.values > threshold)
        return self._label(self._spread((self._samples > threshold).mean(0), readings))

    def without_long_gaps(self, longest: int) -> "Prediction":
        """This prediction, with NaN throughout each gap of more than `longest` steps."""
        unfilled = self._table.gap_lengths() > require_whole("The longest gap", longest, 0)
        kept = ~unfilled[self._drawn]
        said = f"Gaps of more than {longest:,} steps were left empty: {unfilled.sum():,} values."
        return Prediction(
            self._table,
            self._drawn & ~unfilled,
            self._samples[:, kept],
            self._means[kept],
            self.notices + (said,) * bool(unfilled.any()),
            self._context,
        )

    def aggregate(self, freq: str | int, how: str = "sum") -> "Aggregate":
        """The "sum", "mean", "min" or "max" of each path over periods.

        `freq` is a pandas frequency such as "YS", or a number of steps.
        """
        if how not in REDUCTIONS:
            raise InputError(f"how must be one of {list(REDUCTIONS)}, not {how!r}.")
        labels, edges, incomplete = self._table.periods(freq)
        reduce, parts = REDUCTIONS[how], np.append(0, np.cumsum(self._drawn.sum(1)))
        samples, means = [], []
        for a, b in pairwise(edges):
            cells = slice(parts[a], parts[b])
            paths = self._spread(self._samples[:, cells], rows=slice(a, b))
            samples.append(reduce(paths, 1))
            means.append(reduce(self._spread(self._means[cells], rows=slice(a, b)), 0))
        stacked, mean = np.stack(samples, 1), np.stack(means)
        drawn = np.logical_or.reduceat(self._drawn, edges[:-1]) & ~np.isnan(mean)
        notices = self.notices + tuple(
            f"The period {label} is incomplete: its {how} covers only the steps predicted."
            for label in labels[incomplete]
        )
        table = self._table.holding(np.where(drawn, np.nan, mean), 0)
        linear = mean[drawn] if how in ("sum", "mean") else None
        result = Aggregate(table, drawn, stacked[:, drawn], linear, notices)
        result._is_forecast = self._is_forecast
        result.index, result.incomplete = labels, pd.Series(incomplete, labels, name="incomplete")
        return result

    def score(self, truth: Any, level: float = 0.9) -> dict[str, float]:
        """CRPS, RMSE and the interval's coverage, over the drawn values that `truth` holds."""
        values, scored = self._scored(truth)
        return scores(self._samples[:, scored], self._means[scored], values[scored], level)

    def to_frame(self, level: float = 0.9) -> pd.DataFrame:
        """A row for each time and variable: mean, median, std, and the interval's ends."""
        lower, upper = self.interval(level)
        columns = dict(mean=self.mean, median=self.median, std=self.std, lower=lower, upper=upper)
        names = ["value" if name is None else name for name in self._table.columns]
        frame = pd.DataFrame(
            {"variable": names * len(self.index)} | {k: np.ravel(v) for k, v in columns.items()},
            self.index.repeat(len(names)).rename("time"),
        )
        if not self._is_forecast:
            filled = self._table.widened((self._drawn & ~self._table.observed).astype(float))
            frame["filled"] = (filled == 1).ravel().astype(int)
        return frame.drop(columns="variable") if self._table.is_flat else frame

    def plot(self, level: float = 0.9, ax: "Axes | None" = None) -> Any:
        """Draw readings, mean and intervals. Returns the axes, one for each variable."""
        from tsmissing.plots.predictions import draw_prediction  # Matplotlib is slow to import

        return draw_prediction(self, self._table, self._context, level, ax)

    def plot_calibration(self, truth: Any, ax: "Axes | None" = None) -> Any:
        """Draw how often the intervals of each level hold `truth`. Returns the axes."""
        from tsmissing.plots.calibration import draw_calibration

        values, scored = self._scored(truth)
        return draw_calibration(self._samples[:, scored], values[scored], ax)

    def __repr__(self) -> str:
        return f"{type(self).__name__} of {len(self._samples):,} draws\n{self.to_frame()}"

    def _repr_html_(self) -> str:
        title = f"{type(self).__name__} of {len(self._samples):,} draws, with 90% intervals"
        return card(title, self.notices, table=self.to_frame())

    def _if_read(self, values: Any) -> np.ndarray:
        return np.where(self._table.observed, values, np.nan)

    def _scored(self, truth: Any) -> tuple[np.ndarray, np.ndarray]:
        """The truth at each drawn cell, and where there is one."""
        values = self._truth(truth.values if isinstance(truth, Readings) else truth)[self._drawn]
        if np.isnan(values).all():
            raise InputError("truth has no value at any predicted time. Check its index.")
        return values, ~np.isnan(values)

    @property
    def _deviations(self) -> np.ndarray:
        """Moments taken about one draw stay exact for a constant and precise at a high level."""
        return self._samples - self._samples[0]

    def _truth(self, truth: Any) -> np.ndarray:
        table = self._table.align(truth, "truth", self._table.start)
        if not isinstance(truth, pd.Series | pd.DataFrame) and len(truth) != len(self.index):
            raise InputError(
                f"truth has {len(truth)} rows for {len(self.index)} predicted times. Pass one "
                "row for each, or a labelled series."
            )
        return table.rows(self._table.start, self._table.stop).values

    def _spread(self, cells: np.ndarray, rest: Any = None, rows: slice = slice(None)) -> np.ndarray:
        """(..., drawn cells) to (..., time, variables), with the readings or `rest` elsewhere."""
        drawn = self._drawn[rows]
        values = np.empty((*cells.shape[:-1], *drawn.shape))
        values[...] = self._table.values[rows] if rest is None else rest
        values[..., drawn] = cells
        return values

    def _label(self, values: np.ndarray) -> Any:
        return self._table.label(values, self.index)


class Aggregate(Prediction):
    """A prediction over periods. `incomplete` marks those that it covers only in part."""

    incomplete: pd.Series

    def aggregate(self, freq: str | int, how: str = "sum") -> "Aggregate":
        raise InputError("This is already aggregated. Aggregate the prediction that it came from.")

    def without_long_gaps(self, longest: int) -> Prediction:
        raise InputError("Gaps are counted in steps. Call without_long_gaps before aggregate.")

    def to_frame(self, level: float = 0.9) -> pd.DataFrame:
        marks = self.incomplete.to_numpy().repeat(len(self._table.columns))
        return super().to_frame(level).assign(incomplete=marks)

    def _truth(self, truth: Any) -> np.ndarray:
        if isinstance(truth, pd.Series | pd.DataFrame):
            truth = truth.reindex(self.index).reset_index(drop=True)
            truth = truth[self._table.names] if truth.ndim == 2 else truth
        return super()._truth(np.asarray(truth))
