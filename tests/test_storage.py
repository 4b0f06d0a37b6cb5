"""Saving and loading."""

import io
import json
import zipfile

import format_1
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from test_data import GRIDS

import tsmissing as tsm
from tsmissing.data.table import Table
from tsmissing.data.units import Units
from tsmissing.storage.codec import Decoder, Encoder


@pytest.fixture(scope="module")
def saved(fitted, tmp_path_factory):
    path = tmp_path_factory.mktemp("storage") / "level.tsm"
    fitted.save(path)
    return path


def round_trip(value, **passed):
    encoder = Encoder()
    text = json.dumps(encoder.encode(value, "value"))
    assert sorted(encoder.left_out) == sorted(passed)
    return Decoder(encoder.arrays.__getitem__, passed).decode(json.loads(text))


def rewritten(path, name, change):
    """A sound archive in which one member differs."""
    copy = io.BytesIO()
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(copy, "w") as new:
        for member in old.namelist():
            new.writestr(member, change(old.read(member)) if member == name else old.read(member))
    return copy


def test_a_loaded_fit_gives_the_same_draws(fitted, saved):
    loaded = tsm.load(saved)
    assert (loaded.model, loaded.summary()) == (fitted.model, fitted.summary())
    for ask in (lambda fit: fit.forecast(9, seed=4), lambda fit: fit.impute()):
        np.testing.assert_array_equal(ask(loaded).draws, ask(fitted).draws)
        pd.testing.assert_series_equal(ask(loaded).mean, ask(fitted).mean, check_exact=True)


def test_format_1_still_loads():
    found = format_1.answers(tsm.load(format_1.MODEL))
    for name, expected in json.loads(format_1.EXPECTED.read_text()).items():
        if name in ("times", "names"):
            assert found[name] == expected
        else:
            np.testing.assert_allclose(found[name], expected, rtol=1e-6)


def test_a_function_is_passed_again_and_checked(daily, tmp_path):
    def decay(past, params, inputs):
        return 10 + params["rate"] * (past[0] - 10)

    model = tsm.Model(1, tsm.Known(decay, {"rate": 0.7}), tsm.Gaussian(scale=1.0))
    fit = tsm.fit(daily.interpolate(), model, method=tsm.Bayes(1, 1, 4))
    fit.save(path := tmp_path / "known.tsm")
    np.testing.assert_array_equal(tsm.load(path, f=decay).forecast(3).draws, fit.forecast(3).draws)
    with pytest.raises(tsm.InputError, match=r"load\(path, f=\.\.\.\)"):
        tsm.load(path)
    with pytest.raises(tsm.InputError, match="does not predict as it did"):
        tsm.load(path, f=lambda past, params, inputs: past[0])


def test_every_own_function_is_named():
    def init(key):
        return jnp.zeros(2)

    model = tsm.Model(
        1, tsm.Custom(max, init), tsm.StudentT(varying=min), tsm.Noisy({"a": 1}, function=abs)
    )
    assert round_trip(model, apply=max, init=init, varying=min, function=abs) == model


@pytest.mark.parametrize(
    "prior",
    [
        dist.LogNormal(6.0, 1.5),
        dist.Beta(2.0, 3.0),
        dist.InverseGamma(2.0, 3.0),
        dist.TruncatedNormal(0.5, 1.0, low=0.0),
        dist.Normal(np.zeros(2), 1.0).expand((3, 2)).to_event(1),
    ],
    ids=lambda prior: type(prior).__name__,
)
def test_priors_are_stored(prior):
    assert np.array_equal(
        round_trip(prior).log_prob(np.full(2, 0.3)), prior.log_prob(np.full(2, 0.3))
    )


@pytest.mark.parametrize("name", GRIDS)
@pytest.mark.parametrize("rows", [slice(None), np.r_[:20, 22:60]], ids=["whole", "gappy"])
def test_every_grid_is_stored(name, rows):
    table = Table.of(pd.DataFrame({("a", 1): 1.0, ("b", 2): 2.0}, GRIDS[name][rows]))
    stored = round_trip(table)
    pd.testing.assert_index_equal(stored.grid.labels(-5, 99), table.grid.labels(-5, 99))
    pd.testing.assert_index_equal(stored.names, table.names)


@given(data=st.data())
def test_damage_is_found(fitted, saved, data):
    content = bytearray(saved.read_bytes())
    at = data.draw(st.integers(0, len(content) - 1))
    content[at] ^= data.draw(st.integers(1, 255))
    with pytest.raises(tsm.InputError, match="damaged"):
        tsm.load(io.BytesIO(content[:at]))
    try:
        loaded = tsm.load(io.BytesIO(content))
    except tsm.InputError as error:
        assert "damaged" in str(error)
    else:  # the byte was one that nothing reads, such as a member's date
        assert loaded.posterior.equals(fitted.posterior)


def test_a_newer_file_asks_for_an_upgrade(saved):
    newer = rewritten(saved, "manifest.json", lambda b: b.replace(b'"format": 1', b'"format": 2'))
    with pytest.raises(tsm.InputError, match=r"format 2.*Upgrade"):
        tsm.load(newer)


def test_weights_are_not_put_into_another_model(saved, monkeypatch):
    monkeypatch.setattr(Units, "standardise", lambda self, values, times: values - self.centre)
    with pytest.raises(tsm.InputError, match=r"builds the model .* differently"):
        tsm.load(saved)


def test_no_code_runs_on_loading(saved, tmp_path):
    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "sprung"), "w")

    np.save(pickled := io.BytesIO(), np.array([Trap()]), allow_pickle=True)
    for file in (
        rewritten(saved, "0.npy", lambda _: pickled.getvalue()),
        rewritten(saved, "manifest.json", lambda b: b.replace(b'"Model"', b'"Popen"')),
    ):
        with pytest.raises(tsm.InputError, match="damaged"):
            tsm.load(file)
    assert not (tmp_path / "sprung").exists()


def test_a_failed_save_keeps_the_old_file(fitted, tmp_path, monkeypatch):
    def full(*args, **options):
        raise OSError(28, "No space left on device")

    (path := tmp_path / "old.tsm").write_text("old")
    monkeypatch.setattr(np.lib.format, "write_array", full)
    with pytest.raises(tsm.InputError, match="No space"):
        fitted.save(path)
    assert path.read_text() == "old" and list(tmp_path.iterdir()) == [path]
