"""The two likelihoods, as functions of the linear predictor (the margin)."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Literal, NamedTuple, Self

import numpy as np
from scipy.special import expit, log_wright_bessel, logit

POWERS = (1.05, 1.95)


class Derivatives(NamedTuple):
    """The log-likelihood less its `constant`; then by row its slope, curvature and that curvature's slope."""

    value: float
    score: np.ndarray
    curvature: np.ndarray
    skew: np.ndarray


@dataclass(frozen=True)
class Binomial:
    """A `y` between 0 and 1 is a row in two weighted copies, one with each outcome."""

    y: np.ndarray
    weight: np.ndarray | float = 1.0

    link: ClassVar[Literal["logit"]] = "logit"
    constant = 0.0

    def start(self) -> float:
        return float(logit(np.average(self.y, weights=self.weight + 0 * self.y)))

    def at(self, margin: np.ndarray) -> Derivatives:
        p = expit(margin)
        value = self.weight * (self.y * margin - np.logaddexp(0, margin))
        curvature = self.weight * p * (1 - p)
        return Derivatives(value.sum(), self.weight * (self.y - p), curvature, curvature * (1 - 2 * p))

    def free(self) -> list[tuple[float, float, float]]:
        return []

    def moved(self, _: np.ndarray) -> Self:
        return self

    def tuned(self, *_: object) -> Self:
        return self


@dataclass(frozen=True)
class Tweedie:
    """A loss per unit of weight, whose variance is `dispersion * mean ** power / weight`."""

    y: np.ndarray
    weight: np.ndarray
    power: float
    dispersion: float = 1.0
    estimates: tuple[str, ...] = ()  # which of dispersion and power the likelihood is to choose

    link: ClassVar[Literal["log"]] = "log"

    def start(self) -> float:
        return float(np.log(np.average(self.y, weights=self.weight)))

    def at(self, margin: np.ndarray) -> Derivatives:
        low, high = self.power - 1, 2 - self.power
        scale = self.weight / self.dispersion * np.exp(-low * margin)
        paid, expected = scale * self.y, scale * np.exp(margin)
        value = -paid.sum() / low - expected.sum() / high
        return Derivatives(
            value, paid - expected, low * paid + high * expected, high**2 * expected - low**2 * paid
        )

    @cached_property
    def constant(self) -> float:
        """The series of Dunn and Smyth, which is Wright's generalised Bessel function."""
        claims, shape = self.y > 0, (2 - self.power) / (self.power - 1)
        y, dispersion = self.y[claims], self.dispersion / self.weight[claims]
        z = shape * np.log(y / ((self.power - 1) * dispersion)) - np.log((2 - self.power) * dispersion)
        return float((log_wright_bessel(shape, 0, np.exp(z)) - np.log(y)).sum())

    def free(self) -> list[tuple[float, float, float]]:
        """The value and the bounds of each parameter that is estimated."""
        known = {"dispersion": (np.log(self.dispersion), -np.inf, np.inf), "power": (self.power, *POWERS)}
        return [known[name] for name in self.estimates]

    def moved(self, values: np.ndarray) -> Self:
        """This family at other values of its `free` parameters."""
        new = dict(zip(self.estimates, values.tolist(), strict=True))
        return replace(self, **new | ({"dispersion": float(np.exp(new["dispersion"]))} if new else {}))

    def tuned(self, margin: np.ndarray, used: float) -> Self:
        """This family with Pearson's dispersion, after a fit that `used` so many degrees of freedom.

        Rows count by their information, or a single claim on a day's exposure would decide it.
        """
        mean, rows = np.exp(margin), len(margin)
        scale = self.weight * mean ** (1 - self.power)
        dispersion = ((scale * (self.y - mean)) ** 2).sum() / (scale * mean).sum()
        floor = 1e-9 * np.average(mean, weights=self.weight) ** (2 - self.power) * self.weight.mean()
        return replace(self, dispersion=float(max(dispersion * rows / max(rows - used, 1), floor)))


Family = Binomial | Tweedie
