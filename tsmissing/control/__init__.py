"""Controllers for stochastic systems, after section 6.3 of Tresp and Hofmann (1995)."""

from tsmissing.control.experiment import sample_gradients
from tsmissing.control.fitted import from_fit
from tsmissing.control.gym import learn_in
from tsmissing.control.online import Learner
from tsmissing.control.policy import Controller, Policy
from tsmissing.control.recurrent import Recurrent, train_recurrent
from tsmissing.control.simulation import Episodes, simulate
from tsmissing.control.system import Problem, System
from tsmissing.control.training import Result, train

__all__ = [
    "Controller",
    "Episodes",
    "Learner",
    "Policy",
    "Problem",
    "Recurrent",
    "Result",
    "System",
    "from_fit",
    "learn_in",
    "sample_gradients",
    "simulate",
    "train",
    "train_recurrent",
]
