"""Groups drivers by nine habits, and asks whether habits or groups could stand in for their intercepts."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from sklearn.cluster import KMeans
from sklearn.impute import SimpleImputer
from sklearn.linear_model import RidgeCV
from sklearn.metrics import r2_score, silhouette_score
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from ...models.terms import label
from ...telemetry.errors import RoadpulseError
from ..mixed.folds import stratified
from ..mixed.formula import Formula, require_columns
from ..mixed.terms import numeric
from .fit import Ratings, cross_validated_auc, fit_rating

MIN_TRIPS = 5
MIN_DRIVERS = 10
FOLDS = 5
WEEK_MS = 7 * 86_400_000


@dataclass(frozen=True)
class Clusters:
    """Tables: each driver's habits, cluster and intercept; each cluster's means; and cross-validated scores.

    `r2` is of the intercepts, from habits and from clusters. `auc` is of ratings, by who has an intercept.
    """

    drivers: pl.DataFrame
    clusters: pl.DataFrame
    silhouette: float
    r2: dict[str, float]
    auc: dict[str, float]


def habits(table: pl.DataFrame, driver: str, hour: str, length: str) -> pl.DataFrame:
    """From all trips, rated or not. Lengths are logarithms; the three times of day are of weekday trips."""
    names = {"hour": hour, "length": length, "weekday": "local_weekday", "start": "start_ms"}
    require_columns(names.values(), table.columns)
    trips = pl.DataFrame({key: numeric(table, name) for key, name in names.items()}, nan_to_null=True)
    trips = trips.with_columns(driver=pl.Series([label(one) for one in table[driver]], dtype=pl.String))
    weekend, size, at = pl.col("weekday") >= 5, pl.col("length").log1p(), pl.col("hour")
    weeks = (pl.col("start").max() - pl.col("start").min()) / WEEK_MS
    found = (
        trips.drop_nulls()
        .group_by("driver")
        .agg(
            trips=pl.len(),
            trips_per_week=pl.len() / weeks.clip(1),
            weekend=weekend.mean(),
            median_length=size.filter(~weekend).median(),
            median_weekend_length=size.filter(weekend).median(),
            length_variance=size.filter(~weekend).var(),
            weekend_length_variance=size.filter(weekend).var(),
            morning=at.is_between(7, 10, "left").filter(~weekend).mean(),
            lunch=at.is_between(11, 14, "left").filter(~weekend).mean(),
            evening=at.is_between(16, 19, "left").filter(~weekend).mean(),
        )
    )
    return found.filter(pl.col("trips") >= MIN_TRIPS).sort("driver")


def cluster(
    ratings: Ratings, formula: Formula, hour: str, length: str, count: int | None = None, seed: int = 0
) -> Clusters:
    """Without a `count`, the clusters are as many, from 2 to 8, as give the best silhouette."""
    if not formula.groups or formula.groups[0][1:]:
        raise RoadpulseError("the formula's first random intercept must be the driver's: (1|driver_id)")
    driver = formula.groups[0][0]
    drivers = habits(ratings.table, driver, hour, length)
    intercepts = fit_rating(ratings, formula).intercepts()
    intercepts = intercepts.filter(group=driver).select("intercept", driver="level")
    drivers = drivers.join(intercepts, on="driver", how="left", maintain_order="left")
    known = drivers["intercept"].is_not_null().to_numpy()
    if known.sum() < MIN_DRIVERS:
        raise RoadpulseError(f"clusters need {MIN_DRIVERS} drivers with {MIN_TRIPS} trips and a rating each")
    standardize = make_pipeline(SimpleImputer(keep_empty_features=True), StandardScaler())
    points = standardize.fit_transform(drivers.drop("driver", "trips", "intercept").to_numpy())
    most = len(np.unique(points, axis=0)) - 1
    if not 2 <= (count or 2) <= most:
        raise RoadpulseError(f"these drivers' habits make at most {most} clusters, and at least 2 are needed")
    counts = [count] if count else range(2, min(8, most) + 1)
    tries = [KMeans(k, n_init=10, random_state=seed).fit_predict(points) for k in counts]  # pyright: ignore
    silhouettes = [float(silhouette_score(points, one, sample_size=5000, random_state=seed)) for one in tries]
    members = tries[np.argmax(silhouettes)]
    drivers = drivers.with_columns(cluster=members + 1)
    means = drivers.group_by("cluster").agg(pl.len().alias("drivers"), pl.exclude("driver").mean())
    inputs = {"habits": points, "clusters": np.eye(members.max() + 1)[members]}
    r2 = {name: _r2(x[known], drivers["intercept"].to_numpy()[known], seed) for name, x in inputs.items()}
    auc = _aucs(ratings.rated(), formula, dict(drivers.select("driver", "cluster").rows()), seed)
    return Clusters(drivers, means.sort("cluster"), max(silhouettes), r2, auc)


def _r2(inputs: np.ndarray, intercepts: np.ndarray, seed: int) -> float:
    ridge = RidgeCV(np.logspace(-1, 4, 11))  # pyright: ignore
    split = KFold(FOLDS, shuffle=True, random_state=seed)
    return float(r2_score(intercepts, cross_val_predict(ridge, inputs, intercepts, cv=split)))


def _aucs(rated: Ratings, formula: Formula, cluster_of: dict[str | None, int], seed: int) -> dict[str, float]:
    """With the drivers' intercepts left out, replaced by their clusters', and as they are."""
    drivers = rated.table[formula.groups[0][0]]
    column = pl.Series("(cluster)", [cluster_of.get(label(one)) for one in drivers], pl.Int64)
    rated = replace(rated, table=rated.table.with_columns(column))
    folds = stratified(rated.y == 1, FOLDS, seed)
    firsts = {"nobody": (), "clusters": ((column.name,),), "drivers": formula.groups[:1]}
    return {
        name: cross_validated_auc(rated, replace(formula, groups=first + formula.groups[1:]), folds)
        for name, first in firsts.items()
    }
