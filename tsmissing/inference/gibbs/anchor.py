"""Where the model is linearised for moves that carry the latent states along.

A move may not look at what it changes. So warm-up freezes an average path, and where the chain has
since strayed from it, into another explanation of a fold, a blurred copy of the chain stands in.
Who strayed, and that copy, are drawn given the path; the move then keeps their density too.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, random

from tsmissing.latent.stand_in import linearise, pull_of_readings
from tsmissing.model.joint import Joint
from tsmissing.model.structure import Params
from tsmissing.model.transition import windows
from tsmissing.numerics.banded import Ties

MEMORY = 20  # sweeps
STRAY_DISTANCE, STRAY_BLUR = 4.0, 1.2  # in typical distances from the average path
GAP_PRECISION = 1.0  # keeps the stand-in proper where nothing is read


class Anchor(NamedTuple):
    params: Params
    path: Any  # (time, components): a running mean, as are the next two
    slopes: Any  # (cells, reach), empty if no state is latent
    variance: Any  # (components,): of the chain about `path`

    def following(self, joint: Joint, path: Array, sweeps: Array) -> "Anchor":
        if not joint.structure.latent:
            return self._replace(params=joint.params)
        count = jnp.maximum(joint.data.unknown.sum(0), 1)
        now = path, linearise(joint, path).slopes, jnp.sum((path - self.path) ** 2, 0) / count
        rate = 1 / jnp.minimum(sweeps + 1, MEMORY)
        return Anchor(joint.params, *jax.tree.map(lambda a, b: a + rate * (b - a), self[1:], now))


class Line(NamedTuple):
    """The path to linearise along, for one move."""

    path: Array
    anchor: Anchor
    watched: Array  # (time, components): may stray
    strayed: Array

    @classmethod
    def near(cls, key: Array, joint: Joint, anchor: Anchor, path: Array) -> "Line":
        stray_key, blur_key = random.split(key)
        moves = movable(joint) & joint.structure.latent
        watched = moves & (not joint.structure.is_linear)
        strayed = watched & (random.exponential(stray_key, path.shape) < _hazard(anchor, path))
        blurred = path + _blur(anchor) * random.normal(blur_key, path.shape)
        line = jnp.where(strayed, blurred, jnp.where(moves, anchor.path, path))
        return cls(line, anchor, watched, strayed)

    def log_prob(self, path: Array) -> Array:
        """Of drawing this line, given `path`."""
        hazard, distance = _hazard(self.anchor, path), (path - self.path) / _blur(self.anchor)
        strayed = jnp.log(-jnp.expm1(-hazard)) - distance**2 / 2
        return jnp.where(self.strayed, strayed, -hazard * self.watched).sum()

    def ties(self, joint: Joint) -> Ties:
        """Uses the scales of `joint`, but not its weights."""
        scales = {name: getattr(joint.params, name) for name in ("noise_scale", "varying")}
        held = joint.under(self.anchor.params._replace(**scales))
        stand_in, slopes = linearise(held, self.path), self.anchor.slopes
        if not joint.structure.is_linear:
            average = jnp.where(self.strayed, self.anchor.path, self.path)
            slopes += stand_in.slopes - linearise(held, average).slopes
        precision = jnp.diagonal(pull_of_readings(joint, self.path).stiffness, 0, 1, 2)
        precision += GAP_PRECISION + self.strayed / _blur(self.anchor) ** 2
        return Ties.of(slopes, (movable(joint) * precision**-0.5).ravel(), stand_in.variance)


def movable(joint: Joint) -> Array:
    """The unknown states that no hard bound confines, (time, components)."""
    structure = joint.structure
    law = joint.state_law(windows(joint.data.guess, structure.taps), joint.times)
    loose = jnp.broadcast_to(jnp.isinf(law.low) & jnp.isinf(law.high), law.intercept.shape)
    return joint.data.unknown & jnp.pad(loose.T, ((0, 0), (structure.covariates, 0)))


def _blur(anchor: Anchor) -> Array:
    return STRAY_BLUR * jnp.sqrt(anchor.variance + 1e-12)


def _hazard(anchor: Anchor, path: Array) -> Array:
    """Nearly flat close to the anchor, so that staying there says almost nothing."""
    return 0.002 + ((path - anchor.path) / _blur(anchor) * STRAY_BLUR / STRAY_DISTANCE) ** 4
