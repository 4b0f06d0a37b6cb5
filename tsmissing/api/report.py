"""A fit in words."""

from collections.abc import Iterator

import numpy as np

from tsmissing.api import cautions
from tsmissing.api.dataset import parameters, relevance
from tsmissing.api.problem import Problem
from tsmissing.data.readings import Record
from tsmissing.inference.diagnostics import LEAST_ESS, RHAT_LIMIT
from tsmissing.inference.posterior import Posterior
from tsmissing.model.prior import is_learned
from tsmissing.model.transform import IDENTITY, LOG, NONNEGATIVE, SquareRoot

SCALES = {
    IDENTITY: "",
    LOG: "a log scale",
    SquareRoot(): "a square-root scale",
    NONNEGATIVE: "no negative values",
}
VERY_SHORT = 20
UNTOLD_SHARE = 0.5  # the width of the interval for the measurement's share of all noise variance
UNSETTLED_HISTORY = (
    "The draws of the gaps in history did not converge, so error bars may be too narrow. If it "
    "behaves unlike the training series, fit it instead."
)
RAN_AWAY = (
    "Some paths grew far past the spread of the data and were held there. Trust the median over "
    "the mean, and try trend=True or a shorter horizon."
)
SUBSTITUTED = "Substitution gives one most likely path, so its predictions have no error bars."


def unconverged(posterior: Posterior) -> str:
    if not posterior.settled:
        return (
            f"Training by {posterior.training}, did not converge: it was still improving when its "
            "budget ran out. Try more steps or starts, a simpler model, or Bayes()."
        )
    failed = "; ".join(
        f"{name} (R-hat {c.rhat:.2f}, effective size {c.ess:.0f})"
        for name, c in posterior.checks.items()
        if not c.passed
    )
    return (
        f"The chains did not converge in {posterior.sweeps:,} sweeps, so error bars may be wrong: "
        f"{failed}. R-hat should be under {RHAT_LIMIT} and the effective size at least "
        f"{LEAST_ESS}. Try a longer run, such as Bayes(warmup=2000, draws=2000), or a simpler "
        "model: fewer lags, or Linear() dynamics. If the series is positive and spiky, try "
        'transform="log".'
    )


def drawn_covariates(record: Record, start: int, stop: int) -> tuple[str, ...]:
    table = record.covariates.rows(start, stop)
    gaps = ~table.observed
    return tuple(
        f"Covariate {table.names[i] if table.names[i] is not None else i!r} has no value at "
        f"{gaps[:, i].sum():,} of the steps from {table.index[gaps[:, i].argmax()]} on. There it "
        "is drawn from an autoregression of its own."
        for i in np.flatnonzero(gaps.any(0))
    )


def notices(
    record: Record, problem: Problem, posterior: Posterior, converged: bool
) -> tuple[str, ...]:
    structure, table = problem.structure, record.table
    found = [] if converged else [unconverged(posterior)]
    found += [SUBSTITUTED] * posterior.substitutes
    learns_noise = any(map(is_learned, structure.noise.scale))
    learns = structure.regresses or posterior.params.own.size or learns_noise
    for variable, count in enumerate(table.observed.sum(0)):
        name = table.describe(variable)
        if not np.isnan(problem.encoding.constant[variable]):
            found.append(f"Every reading of {name} is the same, so it is taken to be constant.")
        if count < VERY_SHORT and learns:
            found.append(
                f"With only {count} reading{'s' * int(count > 1)}, {name} is very short: the "
                "answer rests largely on the prior."
            )
    stretch = problem.informative(record).table
    found += _confounded(record, problem, posterior)
    found += [*cautions.spikes(record, problem), *cautions.gaps_at_extremes(record)]
    return (*found, *table.notices, *drawn_covariates(record, stretch.start, stretch.stop))


def summary(
    record: Record, problem: Problem, posterior: Posterior, notices: tuple[str, ...]
) -> str:
    table, bounded = record.table, np.sum(record.informed & ~record.table.observed)
    lines = [
        f"Data: {len(table.values):,} steps from {table.index[0]} to {table.index[-1]}, with "
        f"{np.sum(~table.observed):,} of {table.values.size:,} values missing"
        f"{f', {bounded:,} of them bounded' * bool(bounded)}.",
        f"Model: {'; '.join(_model(record, problem))}.",
        *_parameters(record, problem, posterior),
    ]
    for (axis, _), draws in relevance(problem, posterior).values():
        steps = problem.structure.lags if axis == "lag" else problem.structure.delays
        pairs = zip(steps, np.median(draws, (0, 1)).max(1), strict=True)
        lines.append(f"Relevance by {axis}: {', '.join(f'{k}: {r:.2f}' for k, r in pairs)}.")
    chains, draws = posterior.states.shape[:2]
    if posterior.training:
        lines.append(f"Trained by {posterior.training}.")
    if not posterior.substitutes:
        lines.append(
            f"Sampling: {chains} chains of {posterior.sweeps:,} sweeps, {draws:,} kept each."
        )
    lines += [
        f"  {name}: R-hat {c.rhat:.3f}, effective size {c.ess:,.0f} "
        f"({'converged' if c.passed else 'NOT converged'})."
        for name, c in posterior.checks.items()
    ]
    return "\n".join(lines + [f"Notice: {notice}" for notice in notices])


def _confounded(record: Record, problem: Problem, posterior: Posterior) -> Iterator[str]:
    structure = problem.structure
    if structure.measurement.function:
        return
    named = parameters(problem, posterior) if structure.latent else {}
    pairs = zip(structure.noise.scale, structure.measurement_scales, strict=False)
    for i, scales in enumerate(pairs):
        if all(map(is_learned, scales)):
            process, read = (named[k][1][..., i] ** 2 for k in ("noise_scale", "measurement_scale"))
            low, high = np.quantile(read / (read + process), [0.05, 0.95])
            if high - low > UNTOLD_SHARE:
                yield (
                    f"The data cannot tell measurement noise from process noise in "
                    f"{record.table.describe(i)}: measurement makes up anything from {low:.0%} to "
                    f"{high:.0%} of their variance. Forecasts of readings hold, but the smoothed "
                    "signal is uncertain. Give the measurement's scale if you know it."
                )


def _model(record: Record, problem: Problem) -> Iterator[str]:
    structure, calendar = problem.structure, problem.calendar
    lags = ", ".join(map(str, structure.lags))
    yield f"{type(structure.dynamics).__name__} dynamics on lags {lags}"
    if structure.states > structure.variables:
        yield f"{structure.states} states"
    if structure.covariates:
        yield f"{structure.covariates} covariate{'s' * (structure.covariates > 1)}"
    yield from (f"a season of {period:g} steps" for period in calendar.periods)
    if calendar.trend:
        yield "a drifting trend" + " and seasonal shape" * bool(calendar.trend.period)
    scales = (SCALES.get(t, "a bounded scale") for t in problem.encoding.link.transforms)
    yield from filter(None, dict.fromkeys(scales))
    noise = structure.noise
    shape = type(getattr(noise, "distribution", noise)).__name__
    varying = " of varying scale" * bool(noise.varying)
    yield f"{'correlated ' * bool(structure.coupled)}{shape} noise{varying}"
    kind = type(structure.measurement).__name__.lower()
    yield "counts" if structure.measurement.counts else f"{kind} readings"


def _parameters(record: Record, problem: Problem, posterior: Posterior) -> Iterator[str]:
    for name, (axes, draws) in parameters(problem, posterior).items():
        ours = bool(axes) and axes[0] in ("state", "variable")
        names = problem.names if ours and axes[0] == "state" else list(record.table.names)
        for index in np.ndindex(draws.shape[2:]):
            if ours and len(index) == 2 and not index[0] < index[1] < problem.structure.coupled:
                continue
            label = name + str(list(index)) * bool(index)
            if ours:
                whose = ("the series" if names[i] is None else repr(names[i]) for i in index)
                label = name.replace("_", " ").capitalize()
                label += f" of {' and '.join(whose)}" * (len(names) > 1)
            low, middle, high = np.quantile(draws[..., *index], [0.05, 0.5, 0.95])
            interval = f"90% interval {low:.3g} to {high:.3g}" if high > low else "fixed"
            yield f"{label}: {middle:.3g} ({interval})."
