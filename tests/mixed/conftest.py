import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

from roadpulse.cli.main import app
from roadpulse.training.rating import simulate


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run a command in a scratch folder. A data frame among its arguments is saved as a CSV file first."""
    monkeypatch.chdir(tmp_path)

    def saved(place, argument):
        if isinstance(argument, pl.DataFrame):
            argument.write_csv(f"{place}.csv")
            return f"{place}.csv"
        return str(argument)

    def run(*arguments):
        result = CliRunner().invoke(
            app, [saved(*one) for one in enumerate(arguments)], catch_exceptions=False
        )
        assert result.exit_code == 0, result.output
        return result

    return run


@pytest.fixture(scope="session")
def rides():
    return simulate.rides(0, count=3000, drivers=40)


@pytest.fixture(scope="session")
def policies():
    """`mean` is the true expected loss. `noise`, `colour` and `agent` do not affect it."""
    rng, count = np.random.default_rng(0), 6000
    age, size, exposure = rng.uniform(18, 80, count), rng.normal(size=count), rng.uniform(0.1, 1, count)
    district, cover = rng.integers(30, size=count), rng.choice(["basic", "full"], count)
    margin = 1.5 * np.exp((18 - age) / 8) + 0.4 * size + 0.6 * (cover == "full")
    rate = 0.2 * np.exp(margin + rng.normal(0, 0.5, 30)[district])
    amount = rng.gamma(2.0 * rng.poisson(rate * exposure), 500)
    columns = {"loss": amount / exposure, "mean": 1000 * rate, "expo": exposure, "age": age, "size": size}
    return pl.DataFrame(columns | {"cover": cover, "zone": district // 6, "district": district}).with_columns(
        noise=rng.normal(size=count),
        colour=rng.choice(list("rgb"), count),
        agent=rng.integers(20, size=count),
    )
