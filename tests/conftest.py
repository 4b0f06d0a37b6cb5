import matplotlib
import numpy as np
import pandas as pd
import pytest
from hypothesis import settings

import tsmissing as tsm

matplotlib.use("Agg")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def daily():
    """A short autoregression with gaps inside and at the end. Auto gives it linear dynamics."""
    x = tsm.simulate.noisy_map(lambda p: 1.2 * p[0] - 0.5 * p[1], 56, 1.0, [0, 0], seed=3)
    y = pd.Series(10 + x, pd.date_range("2024-01-01", periods=56, name="day"), name="level")
    y.iloc[[7, 20, 21, 22, 40, 55]] = np.nan
    return y


@pytest.fixture(scope="session")
def fitted(daily):
    return tsm.fit(daily)
