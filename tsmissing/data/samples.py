"""The record that ships with the package."""

from pathlib import Path

import pandas as pd

from tsmissing.data.files.reader import read

CO2 = Path(__file__).with_name("co2_weekly.csv")


def co2() -> pd.Series:
    """Weekly CO2 at Mauna Loa in ppm, 1958 to 2001, with its real gaps. Public domain.

    Measured by C. D. Keeling and T. P. Whorf, Scripps Institution of Oceanography; this copy
    comes from statsmodels.
    """
    return read(CO2).values
