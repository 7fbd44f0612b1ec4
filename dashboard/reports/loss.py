"""The report of `loss evaluate`."""

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from ..charts import Options, axis, bars, chart, dots, guide, line
from ..wording import counted, number
from . import plots
from .document import Part, Plot, Report, Table

if TYPE_CHECKING:
    from ...training.loss.evaluate import Evaluation

_RISKIEST = "Riskiest share of exposure, %"


def loss_report(result: "Evaluation") -> Report:
    figures = {
        "Normalized Gini": (
            number(result.gini, "{:.3f}"),
            f"the mean of {counted(result.folds.height, 'fold')}",
        ),
        "Without intercepts": (number(result.gini_without_intercepts, "{:.3f}"), "the same, as a plain GLM"),
        "Pooled Gini": (number(result.pooled_gini, "{:.3f}"), "all held-out rows at once"),
        "Predicted loss": (f"{result.predicted_over_actual:.1%}", "of the actual total"),
    }
    gain, residuals, qq = result.gain, result.residuals, result.qq
    top = 100 * gain["exposure_share"].to_numpy()
    lift = chart(
        axis(_RISKIEST), axis("Times the mean"), line("Lift", top, gain["lift"]), guide([0, 100], [1, 1])
    )
    gains = chart(
        axis(_RISKIEST),
        axis("Share of the loss, %", max=100),
        line("This model", np.append(0, top), np.append(0, 100 * gain["loss_share"])),
        line("A perfect order", np.append(0, top), np.append(0, 100 * gain["perfect_share"])),
        guide([0, 100], [0, 100]),
        legend=True,
    )
    ends = [qq["normal"][0], qq["normal"][-1]]
    quantiles = chart(
        axis("Normal quantile"),
        axis("Residual"),
        dots("Quantile", qq["normal"], qq["residual"], symbolSize=5),
        guide(ends, ends),
        by_item=True,
    )
    edges = [*residuals["low"], residuals["high"][-1]]
    parts: list[Part] = [
        Plot(
            "Deciles",
            "Ten parts of equal exposure, from the lowest prediction up.",
            _by_decile(result.deciles, "Loss cost", actual="Actual", predicted="Predicted"),
        ),
        Plot(
            "Double lift",
            "Ordered by the ratio of the two models' predictions. The better one follows the bars.",
            _by_decile(
                result.double_lift,
                "Index, 1 is the mean",
                actual_index="Actual",
                mixed_index="With intercepts",
                plain_index="Without",
            ),
        ),
        Plot("Lift", "The loss cost of the exposure that the model finds riskiest.", lift),
        Plot("Cumulative gain", "The dashed line is a random order.", gains),
        Plot(
            "Residuals",
            "Deviance residuals, scaled to a mean square of 1. Counts are on a log scale.",
            plots.histogram("Residual", "Rows", edges, residuals["rows"], type="log", startValue=0.1),
        ),
        Plot("QQ plot", "Rows without a claim keep these off the line, even for the true model.", quantiles),
        Table.of("Folds", "The normalized Gini of each.", result.folds, "full"),
    ]
    if result.notes:
        parts.append(Table("Notes", "", [], [[note] for note in result.notes], "full"))
    return Report("Loss cost", "Held-out predictions against uncapped losses.", figures, parts)


def _by_decile(table: pl.DataFrame, y: str, **names: str) -> Options:
    """Bars for the first column, and a line for each of the others."""
    actual, *predicted = (bars(name, table[column]) for column, name in names.items())
    lines = [one | {"type": "line", "symbol": "circle", "symbolSize": 6} for one in predicted]
    deciles = axis("Decile", data=table["decile"].to_list())
    return chart(deciles, axis(y), actual | {"color": "#b6c2d2"}, *lines, legend=True)
