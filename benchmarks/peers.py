"""The same posterior as a NumPyro model, and other libraries' samplers for it.

Each runs four chains on all cores, with its library's defaults, from the same kind of start as
ours. JAX's default single precision is kept, since it is the faster.
"""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from os import cpu_count
from typing import Any

import blackjax
import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import optax
from blackjax.mcmc.adjusted_mclmc_dynamic import rescale
from jax import Array, lax, random
from jax.flatten_util import ravel_pytree
from numpyro.infer.hmc import hmc
from numpyro.infer.util import constrain_fn, potential_energy, unconstrain_fn

from benchmarks.cases import Case, Run
from tsmissing.inference.starts import starting_params, starting_path
from tsmissing.model.prior import SCALE_PRIOR_WIDTH, SMALLEST_NOISE_RATIO
from tsmissing.model.structure import Data, Structure

CHAINS, WARMUP = 4, 500


def numpyro_model(structure: Structure, data: Data) -> None:
    """Non-centred hidden layer and drift, centred output weights, gaps as parameters."""
    n, order = int(data.length), structure.order
    shape, rate = np.array([(p.shape, p.rate) for p in structure.group_priors]).T
    used = _used_groups(structure)
    precision = numpyro.sample("precision", dist.Gamma(shape[used], rate[used]))
    scale = jnp.ones(len(shape)).at[used].set(precision**-0.5)
    units = structure.dynamics.hidden
    raw = numpyro.sample("raw", dist.Normal().expand([units, structure.inputs + 1]))
    hidden = numpyro.deterministic("hidden", raw * scale[structure.hidden_groups])
    output_prior = dist.Normal(0, scale[structure.group("output")]).expand([units])
    output = numpyro.sample("output", output_prior)
    widths = scale[structure.linear_groups]
    stretch = jnp.where(_drifts(structure), widths, 1)
    linear = stretch * numpyro.sample("unstretched", dist.Normal(0, widths / stretch))
    numpyro.deterministic("linear", linear)
    sigma = numpyro.sample("sigma", dist.HalfNormal(SCALE_PRIOR_WIDTH))

    y, read = jnp.asarray(data.evidence.value[:n, 0]), data.evidence.observed[:n, 0]
    x, missing = y, np.flatnonzero(data.unknown[:n, 0])
    if len(missing):
        x = x.at[missing].set(
            numpyro.sample("gaps", dist.Normal().expand([len(missing)]).mask(False))
        )
    if structure.latent:
        error = numpyro.sample("error", dist.HalfNormal(SCALE_PRIOR_WIDTH))
        numpyro.factor("floor", -((SMALLEST_NOISE_RATIO * error / sigma) ** 2))
        numpyro.sample("y", dist.Normal(x, error).mask(read), obs=y)
    rho, width = data.components.start_correlation[0], data.components.start_scale[0]
    offset = np.zeros(order) if data.start_offset is None else data.start_offset[:order, 0]
    numpyro.sample("first", dist.Normal(offset[0], width), obs=x[0])
    start = dist.Normal(offset[1:] + rho * x[: order - 1], width * np.sqrt(1 - rho**2))
    numpyro.sample("start", start, obs=x[1:order])

    past = jnp.stack([x[order - lag : n - lag] for lag in structure.lags])
    mean = output @ jnp.tanh(hidden[:, :-1] @ past + hidden[:, -1:])
    mean += linear[: len(past)] @ past + linear[len(past) :] @ data.calendar[:, order:n]
    if structure.noise.learns_tail:
        noise = dist.StudentT(4 + numpyro.sample("excess", dist.Gamma(2, 0.1)), mean, sigma)
    else:
        noise = dist.Normal(mean, sigma)
    numpyro.sample("x", noise, obs=x[order:])


def _drifts(structure: Structure) -> np.ndarray:
    drifting = [name.endswith("drift") for name in structure.calendar_groups]
    return np.array([False] * structure.path_weights + drifting)


def _used_groups(structure: Structure) -> np.ndarray:
    return np.unique(
        [*structure.hidden_groups, *structure.linear_groups, structure.group("output")]
    )


class Target:
    """The model's log density over one flat, unconstrained vector."""

    def __init__(self, case: Case) -> None:
        self.case, self._args = case, (case.structure, case.data)
        starts = [self._start(np.random.default_rng([case.seed, i])) for i in range(CHAINS)]
        self._unravel = ravel_pytree(starts[0])[1]
        self.starts = jnp.stack([ravel_pytree(start)[0] for start in starts])

    def log_density(self, position: Array) -> Array:
        return -potential_energy(numpyro_model, self._args, {}, self._unravel(position))

    def run(self, positions: Any, seconds: float) -> Run:
        def constrain(position: Array) -> dict[str, Array]:
            return constrain_fn(numpyro_model, self._args, {}, self._unravel(position), True)

        site = jax.device_get(jax.jit(jax.vmap(jax.vmap(constrain)))(jnp.asarray(positions)))
        sigma = site["sigma"][..., None]
        tail = np.log(site.get("excess", site["sigma"]))[..., None]
        blank = starting_params(np.random.default_rng(0), *self._args)
        params = jax.tree.map(
            lambda a: np.broadcast_to(a, sigma.shape[:2] + a.shape), blank
        )._replace(
            hidden=site["hidden"],
            output=site["output"][:, :, None],
            linear=site["linear"][:, :, None],
            noise_scale=sigma,
            tail=tail,
        )
        return Run(params, site.get("gaps", sigma[..., :0]), seconds)

    def in_threads(self, chain: Callable[[Array, Array], Array]) -> Run:
        keys = random.split(random.key(self.case.seed), CHAINS)
        compiled = jax.jit(chain).lower(keys[0], self.starts[0]).compile()
        began = time.perf_counter()
        with ThreadPoolExecutor(cpu_count()) as pool:
            positions = list(pool.map(lambda *a: np.asarray(compiled(*a)), keys, self.starts))
        return self.run(np.stack(positions), time.perf_counter() - began)

    def _start(self, rng: np.random.Generator) -> dict[str, Array]:
        structure, data = self._args
        params, path = starting_params(rng, *self._args), starting_path(rng, *self._args)
        values = {
            "precision": params.precision[_used_groups(structure)],
            "raw": params.hidden * params.precision[structure.hidden_groups] ** 0.5,
            "output": params.output[0],
            "unstretched": params.linear[0],
            "sigma": params.noise_scale[0],
        }
        if (gaps := path[data.unknown]).size:
            values["gaps"] = gaps
        if structure.latent:
            values["error"] = params.measurement_scale[0]
        if structure.noise.learns_tail:
            values["excess"] = np.exp(params.tail[0])
        return unconstrain_fn(numpyro_model, self._args, {}, jax.tree.map(jnp.asarray, values))


def numpyro_nuts(case: Case, draws: int) -> Run:
    """The kernel behind `MCMC(NUTS(model))`, jitted whole so that compilation can be left out."""
    target = Target(case)

    def chain(key: Array, start: Array) -> Array:
        init, sample = hmc(lambda position: -target.log_density(position), algo="NUTS")
        state = init(start, WARMUP, rng_key=key)
        return lax.scan(lambda s, _: (s := sample(s), s.z), state, length=WARMUP + draws)[1][
            WARMUP:
        ]

    return target.in_threads(chain)


def blackjax_mclmc(case: Case, draws: int) -> Run:
    """Metropolis-adjusted microcanonical trajectories, after NUTS has found the typical set."""
    target = Target(case)

    def chain(key: Array, start: Array) -> Array:
        warm_key, run_key = random.split(key)
        adaptation = blackjax.window_adaptation(blackjax.nuts, target.log_density)
        (state, tuned), _ = adaptation.run(warm_key, start, WARMUP // 2)
        algorithm = blackjax.adjusted_mclmc_dynamic(
            target.log_density,
            step_size=1.5 * tuned["step_size"] * np.sqrt(len(start)),
            inverse_mass_matrix=tuned["inverse_mass_matrix"],
            integration_steps_fn=lambda k: jnp.ceil(random.uniform(k) * rescale(256)),
        )
        state = algorithm.init(state.position, run_key)
        return _collect(algorithm.step, state, random.split(run_key, draws))

    return target.in_threads(chain)


def blackjax_chees(case: Case, draws: int) -> Run:
    """ChEES-HMC tunes across chains, so its warm-up is one vmapped computation."""
    target = Target(case)
    adaptation = blackjax.chees_adaptation(
        target.log_density, CHAINS, mass_matrix_estimation="diagonal"
    )

    def warm_up(key: Array) -> Any:
        return adaptation.run(key, target.starts, 0.01, optax.adam(0.25), WARMUP)[0]

    def chains(key: Array) -> Array:
        states, tuned = warm_up(key)
        step = blackjax.dhmc(target.log_density, **tuned).step
        keys = random.split(random.fold_in(key, 1), (CHAINS, draws))
        return jax.vmap(lambda state, keys: _collect(step, state, keys))(states, keys)

    key = random.key(case.seed)
    compiled = jax.jit(chains).lower(key).compile()
    began = time.perf_counter()
    positions = np.asarray(compiled(key))
    return target.run(positions, time.perf_counter() - began)


def _collect(step: Callable, state: Any, keys: Array) -> Array:
    return lax.scan(lambda s, key: (s := step(key, s)[0], s.position), state, keys)[1]


def nutpie_nuts(case: Case, draws: int) -> Run:
    """Calling the jitted JAX gradient."""
    import nutpie
    from nutpie.compiled_pyfunc import from_pyfunc

    target = Target(case)
    size, starts = target.starts.shape[1], np.asarray(target.starts, float)
    gradient = jax.jit(lambda x: jnp.append(*jax.value_and_grad(target.log_density)(x)))
    gradient(starts[0])

    def log_density(position: np.ndarray) -> tuple[float, np.ndarray]:
        both = np.asarray(gradient(position), float)
        return both[0], both[1:]

    model = from_pyfunc(
        size,
        lambda: log_density,
        lambda *_: lambda position: {"position": np.array(position)},
        [np.dtype(float)],
        [(size,)],
        ["position"],
        make_initial_point_fn=lambda seed: starts[seed % CHAINS].copy(),
    )
    began = time.perf_counter()
    settings = {"chains": CHAINS, "tune": WARMUP, "draws": draws, "seed": case.seed + 1}
    trace = nutpie.sample(model, **settings, progress_bar=False)
    return target.run(trace.posterior["position"].to_numpy(), time.perf_counter() - began)


PEERS = {
    "numpyro": numpyro_nuts,
    "blackjax-mclmc": blackjax_mclmc,
    "blackjax-chees": blackjax_chees,
    "nutpie": nutpie_nuts,
}
