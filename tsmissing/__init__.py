"""Forecast and fill nonlinear time series with gaps, with error bars that hold.

Names import on first use, so that reading a file or asking for help starts no JAX.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tsmissing import control as control
    from tsmissing import shortcuts as shortcuts
    from tsmissing import simulate as simulate
    from tsmissing.api.fit import Fit as Fit
    from tsmissing.api.fit import fit as fit
    from tsmissing.api.model import Model as Model
    from tsmissing.api.prediction import Prediction as Prediction
    from tsmissing.data.files.reader import read as read
    from tsmissing.data.readings import Readings as Readings
    from tsmissing.data.samples import co2 as co2
    from tsmissing.errors import ConvergenceWarning as ConvergenceWarning
    from tsmissing.errors import InputError as InputError
    from tsmissing.inference.bayes import Bayes as Bayes
    from tsmissing.inference.modes.em import StochasticEM as StochasticEM
    from tsmissing.inference.modes.laplace import Laplace as Laplace
    from tsmissing.inference.modes.substitution import Substitution as Substitution
    from tsmissing.model.dynamics import Linear as Linear
    from tsmissing.model.dynamics import Net as Net
    from tsmissing.model.measurement import Counts as Counts
    from tsmissing.model.measurement import Exact as Exact
    from tsmissing.model.measurement import Noisy as Noisy
    from tsmissing.model.noise import Gaussian as Gaussian
    from tsmissing.model.noise import Noise as Noise
    from tsmissing.model.noise import StudentT as StudentT
    from tsmissing.model.user_dynamics import Custom as Custom
    from tsmissing.model.user_dynamics import Known as Known
    from tsmissing.storage.archive import load as load
    from tsmissing.studies.backtest import backtest as backtest
    from tsmissing.studies.many import fit_many as fit_many
    from tsmissing.studies.selection import select as select

_HOMES = {
    "fit": "api.fit",
    "Fit": "api.fit",
    "fit_many": "studies.many",
    "select": "studies.selection",
    "backtest": "studies.backtest",
    "Model": "api.model",
    "Prediction": "api.prediction",
    "load": "storage.archive",
    "Readings": "data.readings",
    "read": "data.files.reader",
    "Net": "model.dynamics",
    "Linear": "model.dynamics",
    "Known": "model.user_dynamics",
    "Custom": "model.user_dynamics",
    "Gaussian": "model.noise",
    "StudentT": "model.noise",
    "Noise": "model.noise",
    "Counts": "model.measurement",
    "Exact": "model.measurement",
    "Noisy": "model.measurement",
    "Bayes": "inference.bayes",
    "StochasticEM": "inference.modes.em",
    "Laplace": "inference.modes.laplace",
    "Substitution": "inference.modes.substitution",
    "InputError": "errors",
    "ConvergenceWarning": "errors",
    "shortcuts": "shortcuts",
    "co2": "data.samples",
    "control": "control",
    "simulate": "simulate",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'tsmissing' has no attribute {name!r}")
    module = import_module(f"tsmissing.{_HOMES[name]}")
    return module if name == _HOMES[name] else getattr(module, name)


def __dir__() -> list[str]:
    return __all__
