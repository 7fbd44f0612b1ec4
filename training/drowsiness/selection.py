"""Four ways to rank features, and the named sets of the study."""

import re
import warnings
from collections.abc import Callable

import numpy as np
import polars as pl

from ...stream.learning.pupil import centres_and_scales, scaled
from .drives import Sample, thinned

LEAST_SEPARATION = 0.2
_PHYSIOLOGICAL = re.compile(
    r"P\d+$|eye|blink|pupil|gaze|heart|pulse|breath|resp|skin|e[ecom]g", re.IGNORECASE
)


def standardised(rows: Sample) -> np.ndarray:
    return scaled(rows.values, *centres_and_scales(thinned(rows.values, 1000)))


def separation(rows: Sample) -> np.ndarray:
    """The difference in means over the variance, of scaled features, so that units do not matter."""
    values = standardised(rows)
    values /= values.std(axis=0) + 1e-9
    return np.abs(values[rows.drowsy].mean(axis=0) - values[~rows.drowsy].mean(axis=0))


def k_best(rows: Sample) -> np.ndarray:
    from sklearn.feature_selection import SelectKBest

    selector = SelectKBest(k=len(rows.names))
    with warnings.catch_warnings(action="ignore"):  # about constant features
        return np.nan_to_num(np.asarray(selector.fit(standardised(rows), rows.drowsy).scores_))


def l1(rows: Sample) -> np.ndarray:
    from sklearn.linear_model import LogisticRegression

    lasso = LogisticRegression(l1_ratio=1, C=100 / len(rows.drowsy), solver="liblinear", random_state=0)
    return np.abs(lasso.fit(standardised(rows), rows.drowsy).coef_[0])


def extra_trees(rows: Sample) -> np.ndarray:
    from sklearn.ensemble import ExtraTreesClassifier

    forest = ExtraTreesClassifier(30, min_samples_leaf=10, random_state=0)
    return forest.fit(standardised(rows), rows.drowsy).feature_importances_


SELECTORS = {selector.__name__: selector for selector in (separation, k_best, l1, extra_trees)}


def rank(rows: Sample) -> pl.DataFrame:
    """Every feature's merit by each selector, best separation first."""
    merits = {name: selector(rows).astype(float) for name, selector in SELECTORS.items()}
    ranking = pl.DataFrame({"feature": rows.names, **merits})
    return ranking.sort("separation", "feature", descending=[True, False])


def raw(rows: Sample) -> Sample:
    return rows.only([name for name in rows.names if name.endswith(":raw")])


def time_change(rows: Sample) -> Sample:
    """Raw readings, and their min, max and range over the shortest window."""
    kinds = ("raw", *(f"{statistic}_{_windows_s(rows)[0]}s" for statistic in ("min", "max", "range")))
    return rows.only([name for name in rows.names if name.rpartition(":")[2] in kinds])


def _windows_s(rows: Sample) -> list[int]:
    return sorted({int(found[1]) for name in rows.names if (found := re.search(r":range_(\d+)s$", name))})


def _best(rows: Sample, selector: Callable[[Sample], np.ndarray], most: int, least: float = 0) -> list[str]:
    """At most `most` features whose merit is above `least`, but at least one."""
    merits = selector(rows)
    count = min(max(int((merits > least).sum()), 1), most)
    return [rows.names[i] for i in np.argsort(-merits, kind="stable")[:count]]


def _no_physiology(rows: Sample) -> list[str]:
    names = [name for name in time_change(rows).names if not _PHYSIOLOGICAL.match(name.rpartition(":")[0])]
    return _best(rows.only(names), separation, 24) if names else []


FEATURE_SETS: dict[str, Callable[[Sample], list[str]]] = {
    "raw": lambda rows: list(raw(rows).names),
    "basic": lambda rows: _best(raw(rows), separation, 9, LEAST_SEPARATION),
    "univariate": lambda rows: _best(raw(rows), k_best, 3),
    "l1": lambda rows: _best(raw(rows), l1, len(rows.names)),
    "extra-trees": lambda rows: _best(raw(rows), extra_trees, 3),
    "time-change": lambda rows: _best(time_change(rows), separation, 24),
    "no-physiology": _no_physiology,
    "e8-e9-v11": lambda _: ["E8:raw", "E9:raw", "V11:raw"],
    "winner": lambda rows: [f"E5:std_{_windows_s(rows)[-1]}s", "V11:raw", "E9:raw"],
}


def feature_set(name: str, rows: Sample) -> list[str]:
    """The set's features, chosen on these rows. Empty if it needs a channel that they lack."""
    names = FEATURE_SETS[name](rows)
    return names if set(names) <= set(rows.names) else []
