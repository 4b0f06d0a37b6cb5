"""Collections: batches, bad series, resuming, devices and a cluster."""

import os
import subprocess
import sys
import threading
import time

import numpy as np
import pytest
from distributed import Client, LocalCluster

import tsmissing as tsm
from tsmissing import simulate

MODEL = tsm.Model(2, tsm.Linear(), tsm.Gaussian(), tsm.Exact(), None, None, None)
TRUTH = {seed: simulate.noisy_map(lambda p: 0.8 * p[0], 70, 1.0, [0], seed) for seed in range(4)}
SERIES = {seed: simulate.knock_out(x[: 50 + 4 * seed], 0.1, seed) for seed, x in TRUTH.items()}


@pytest.fixture(scope="module")
def fits():
    return tsm.fit_many(SERIES, MODEL)


def test_each_fit_is_what_fit_gives_and_tables_are_tidy(fits):
    alone = tsm.fit(SERIES[2], MODEL)
    np.testing.assert_array_equal(fits[2].impute().draws, alone.impute().draws)
    table = fits.forecast(3)
    assert table.index.names == ["name", "time"] and len(table) == 12
    np.testing.assert_array_equal(table.loc[2, "mean"], alone.forecast(3).mean)
    scores = fits.score(TRUTH, 3)
    assert scores.loc[(2, "forecast")].to_dict() == alone.forecast(3).score(TRUTH[2][58:61])
    assert list(scores.loc[0].index) == ["forecast", "iterate", "impute"]


def test_batching_changes_nothing_but_monte_carlo_error(fits):
    for name, fit in tsm.fit_many(SERIES, MODEL, batch=6).items():
        np.testing.assert_allclose(fit.impute().mean, fits[name].impute().mean, atol=0.12)


class Failing(tsm.Bayes):
    def infer(self, job):
        if any(data.length == 54 for data in job.series):
            raise RuntimeError("out of luck")
        return super().infer(job)


def test_bad_series_are_reported_and_the_rest_finish():
    with pytest.warns(UserWarning, match="2 series failed"):
        fits = tsm.fit_many(SERIES | {"empty": [np.nan] * 9}, MODEL, method=Failing())
    assert list(fits) == [0, 2, 3]
    assert "no readings" in str(fits.errors["empty"]) and "luck" in str(fits.errors[1])


def test_a_batch_resumes_and_refits_only_what_changed(fits, tmp_path, monkeypatch):
    tsm.fit_many({name: SERIES[name] for name in (0, 1, 2)}, MODEL, folder=tmp_path)
    lengths, infer = [], tsm.Bayes.infer
    monkeypatch.setattr(
        tsm.Bayes,
        "infer",
        lambda m, job: lengths.extend(d.length for d in job.series) or infer(m, job),
    )
    resumed = tsm.fit_many(SERIES | {1: SERIES[1] + 1}, MODEL, folder=tmp_path)
    assert len(lengths) == 2
    np.testing.assert_array_equal(resumed[0].forecast(2).draws, fits[0].forecast(2).draws)
    assert resumed[1].forecast(1).mean == pytest.approx(fits[1].forecast(1).mean + 1, abs=0.1)


@pytest.mark.slow
def test_chains_and_series_are_sharded_over_devices(fits):
    code = """if True:
        import jax, numpy as np, sys, test_many as own, tsmissing as tsm
        from tsmissing.inference import runs
        burst, used = runs._compiled_burst(True), set()
        def watched(*arguments):
            result = burst(*arguments)
            used.update(shard.device for shard in result[0].path.addressable_shards)
            return result
        runs._compiled_burst = lambda lean: watched
        fits = tsm.fit_many(own.SERIES, own.MODEL)
        assert len(used) == 3
        print(*np.concatenate([fit.impute().mean for fit in fits.values()]))
    """
    settings = {
        "JAX_NUM_CPU_DEVICES": "3",
        "JAX_PLATFORMS": "cpu",
        "PYTHONPATH": os.pathsep.join(sys.path),
    }
    ran = subprocess.run(
        [sys.executable, "-c", code], env=os.environ | settings, capture_output=True, text=True
    )
    assert ran.returncode == 0, ran.stderr
    expected = np.concatenate([fit.impute().mean for fit in fits.values()])
    np.testing.assert_allclose(np.array(ran.stdout.split(), float), expected, atol=0.12)


@pytest.mark.slow
def test_a_dask_cluster_finishes_although_a_worker_is_killed(fits, monkeypatch):
    monkeypatch.setattr("tsmissing.studies.many.CPU_CHUNK", 1)
    local = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    }
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster,
        Client(cluster) as client,
    ):
        pids, killed = client.run(os.getpid), []

        def kill_a_busy_worker():
            for _ in range(600):
                if busy := [worker for worker, tasks in client.processing().items() if tasks]:
                    killed.append(os.kill(pids[busy[0]], 9))
                    return
                time.sleep(0.05)

        threading.Thread(target=kill_a_busy_worker).start()
        spread = tsm.fit_many(SERIES, MODEL, executor=client.get_executor())
    assert killed and not spread.errors
    for name, fit in fits.items():
        np.testing.assert_allclose(spread[name].impute().mean, fit.impute().mean, atol=0.12)
