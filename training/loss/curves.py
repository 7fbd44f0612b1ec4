"""The normalized Gini, and the tables behind a loss model's plots. Shares and quantiles are of exposure."""

import numpy as np
import polars as pl
from scipy.special import ndtri


def _lorenz(values: np.ndarray, weight: np.ndarray, key: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Cumulative shares of exposure and of weighted values, from the highest key down. Ties are one step."""
    _, ranks = np.unique(-key, return_inverse=True)
    exposure, total = (np.append(0, np.bincount(ranks, part).cumsum()) for part in (weight, weight * values))
    return exposure / exposure[-1], total / total[-1]


def gini(loss: np.ndarray, predicted: np.ndarray, weight: np.ndarray) -> float:
    """1 for a perfect order, 0 for a random or constant one, and NaN if all losses are equal."""
    if np.ptp(loss) == 0:
        return float("nan")
    curves = (_lorenz(loss, weight, key) for key in (predicted, loss))
    ours, perfect = (np.trapezoid(losses, exposure) - 0.5 for exposure, losses in curves)
    return float(ours / perfect)


def gain(loss: np.ndarray, predicted: np.ndarray, weight: np.ndarray) -> pl.DataFrame:
    """For the riskiest 1%, 2%, ... of exposure: its share of the loss, and that share's lift over chance."""
    top = np.arange(1, 101) / 100
    ours, perfect = (np.interp(top, *_lorenz(loss, weight, key)) for key in (predicted, loss))
    return pl.DataFrame(
        {"exposure_share": top, "loss_share": ours, "perfect_share": perfect, "lift": ours / top}
    )


def deciles(key: np.ndarray, weight: np.ndarray, **rates: np.ndarray) -> pl.DataFrame:
    """Each rate's mean in ten parts of equal exposure, from the lowest key up, and its index to the whole."""
    table = pl.DataFrame({"decile": range(1, 11)})
    for name, rate in rates.items():
        index = 10 * np.diff(np.interp(np.linspace(0, 1, 11), *_lorenz(rate, weight, -key)))
        table = table.with_columns(**{name: index * np.average(rate, weights=weight), f"{name}_index": index})
    return table


def deviance_residuals(loss: np.ndarray, mean: np.ndarray, weight: np.ndarray, power: float) -> np.ndarray:
    low, high = 1 - power, 2 - power
    deviance = 2 * weight * (loss**high / (low * high) - loss * mean**low / low + mean**high / high)
    return np.sign(loss - mean) * np.sqrt(deviance.clip(0))


def histogram(residuals: np.ndarray) -> pl.DataFrame:
    counts, edges = np.histogram(residuals, 50)
    return pl.DataFrame({"low": edges[:-1], "high": edges[1:], "rows": counts})


def qq(residuals: np.ndarray) -> pl.DataFrame:
    shares = (np.arange(points := min(len(residuals), 200)) + 0.5) / points
    return pl.DataFrame({"normal": ndtri(shares), "residual": np.quantile(residuals, shares)})
