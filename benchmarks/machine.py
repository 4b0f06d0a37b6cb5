"""The line that says where a figure was measured."""

import os
import platform

import jax
import numpyro


def describe() -> str:
    return (
        f"{jax.devices()[0].device_kind} ({platform.machine()}, {os.cpu_count()} cores), Python "
        f"{platform.python_version()}, JAX {jax.__version__}, NumPyro {numpyro.__version__}"
    )
