"""A fit as the plant: it runs as the fit forecasts, and a controller trained on it carries over."""

import copy
from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import tsmissing as tsm
from benchmarks import control_tasks as tasks
from tsmissing import control
from tsmissing.control.fitted import _in_precision

PLANT = tasks.LinearQuadratic.random(np.random.default_rng(3), 2, 1, 0.95)
MODEL = tsm.Model(1, tsm.Linear(), tsm.Gaussian(), trend=None, delays=[1])


@pytest.fixture(scope="module")
def fit():
    readings, actions = tasks.logged(PLANT.problem(), 2, 300, seed=0)
    return tsm.fit(readings, MODEL, covariates=actions)


def test_a_controller_from_a_log_with_gaps_comes_within_ten_percent_of_the_best(fit):
    result = control.train(control.from_fit(fit, PLANT.cost, PLANT.start))
    assert PLANT.excess(result.policy) < 0.1


def test_the_plant_runs_as_the_fit_forecasts_across_the_posterior():
    """A log so short that the weights' uncertainty is most of the spread, under a transform."""
    rng, levels = np.random.default_rng(0), [np.zeros(2)] * 2
    actions = rng.normal(3, 0.5, 30)
    for now, before in zip(actions[2:], actions[1:], strict=False):
        shock = rng.normal(0, 0.1) + rng.normal(0, 0.05, 2)
        levels.append(0.5 * levels[-1] + np.array([now - 3, before - 3]) / 2 + shock)
    model = replace(MODEL, delays=[0, 1], transform="log")
    fit = tsm.fit(np.exp(levels), model, covariates=actions)
    with pytest.raises(tsm.InputError, match="action_first=True"):
        control.from_fit(fit, PLANT.cost)

    # Nothing of the start is left by the time that the two are compared.
    plant = control.from_fit(fit, PLANT.cost, lambda key: jnp.ones(2), 12, action_first=True)
    seen = control.simulate(plant, lambda state: jnp.array([4.5]), 2000).states
    np.testing.assert_allclose(seen[:, 0, :2], 1, rtol=1e-5)
    np.testing.assert_allclose(seen[:, 1:, 2], 4.5, rtol=1e-5)
    forecast = fit.forecast(11, covariates=np.append(actions, [4.5] * 11), draws=2000).draws
    ours, theirs = np.log(seen[:, -1, :2]), np.log(forecast[:, -1])
    error = theirs.std(0) * (1 / 500 + 2 / 2000) ** 0.5  # the plant keeps about 500 draws
    assert (np.abs(ours.mean(0) - theirs.mean(0)) < 4 * error).all()
    np.testing.assert_allclose(np.cov(ours.T), np.cov(theirs.T), atol=0.25 * theirs.var(0).max())


def test_a_function_first_traced_in_double_precision_still_runs_and_differentiates():
    offset = np.array([1.0, 2.0])

    def own(scale, window):
        return scale * (window - offset) ** 2

    with jax.enable_x64():
        (kept := jax.jit(own))(1.0, np.zeros(2))
    slopes = jax.jit(jax.grad(lambda x: _in_precision(own, "float64")(3.0, x).sum()))(np.zeros(2))
    np.testing.assert_allclose(slopes, -6 * offset)
    del kept  # JAX remembers the array's precision for as long as this lives


def test_models_that_a_plant_cannot_represent_are_refused(fit, fitted):
    with pytest.raises(tsm.InputError, match="no covariates"):
        control.from_fit(fitted, PLANT.cost)
    seasonal = copy.copy(fit)
    seasonal.model = replace(fit.model, season=7)
    with pytest.raises(tsm.InputError, match="season or a trend"):
        control.from_fit(seasonal, PLANT.cost)
    with pytest.raises(tsm.InputError, match=r"start\(key\) must have the state's shape"):
        control.from_fit(fit, PLANT.cost, lambda key: jnp.zeros(3))
    with pytest.raises(tsm.InputError, match="model_free"):
        control.train(control.from_fit(fit, PLANT.cost), gradient="model")
