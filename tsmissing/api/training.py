"""From what a user passes to what a method is given."""

import sys
from typing import Any, NamedTuple

from tsmissing.api.auto import settle
from tsmissing.api.histories import training_record
from tsmissing.api.model import Model
from tsmissing.api.problem import Problem, padded_length
from tsmissing.data.readings import Record
from tsmissing.errors import InputError, require_whole
from tsmissing.inference.bayes import Bayes
from tsmissing.inference.posterior import Method
from tsmissing.model.structure import Data


class Training(NamedTuple):
    model: Model  # settled
    record: Record
    problem: Problem

    @classmethod
    def of(cls, y: Any, model: Model, covariates: Any) -> "Training":
        return cls.on(training_record(y, covariates), model)

    @classmethod
    def on(cls, record: Record, model: Model) -> "Training":
        model = settle(model, record)
        return cls(model, record, Problem.of(model, record))

    @property
    def shape(self) -> tuple[int, int]:
        """Of the path in `data`."""
        steps = len(self.problem.informative(self.record).table.values)
        return padded_length(steps), self.problem.structure.width

    def data(self) -> Data:
        return self.problem.data(self.problem.informative(self.record))


def settings(
    model: Any, method: Any, seed: int, progress: bool | None
) -> tuple[Model, Method, bool]:
    """Checked, with the defaults filled in."""
    if not isinstance(model, Model | None):
        raise InputError(f"model must be a Model, as in Model(dynamics=Net()), not {model!r}.")
    if isinstance(method, type) or not (method is None or hasattr(method, "infer")):
        raise InputError(
            f"method must be Bayes(), StochasticEM(), Laplace() or Substitution(), not {method!r}."
        )
    require_whole("seed", seed, 0)
    if progress is None:
        progress = "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())
    return model or Model(), method or Bayes(), progress
