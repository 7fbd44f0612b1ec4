"""The two likelihoods, as functions of the linear predictor (the margin)."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Literal, NamedTuple, Self

import numpy as np
from scipy.special import expit, gammaln, logit, logsumexp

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


@dataclass(frozen=True)
class Tweedie:
    """A loss per unit of weight, whose variance is `dispersion * mean ** power / weight`."""

    y: np.ndarray
    weight: np.ndarray
    power: float
    dispersion: float = 1.0
    estimates: tuple[str, ...] = ()  # what the likelihood is to choose: dispersion, and perhaps power

    link: ClassVar[Literal["log"]] = "log"

    def start(self) -> float:
        return float(np.log(np.average(self.y, weights=self.weight)))

    def at(self, margin: np.ndarray) -> Derivatives:
        low, high = self.power - 1, 2 - self.power
        scale = self.weight / self.dispersion * np.exp(-low * margin)
        paid, expected = scale * self.y, scale * np.exp(margin)
        value = -paid.sum() / low - expected.sum() / high
        curvature, skew = low * paid + high * expected, high**2 * expected - low**2 * paid
        return Derivatives(value, paid - expected, curvature, skew)

    @cached_property
    def constant(self) -> float:
        """Dunn and Smyth's series over the number of claims, summed around its largest term.

        SciPy's `log_wright_bessel` is this series, but too rough at low powers to take slopes of.
        """
        claims, high = self.y > 0, 2 - self.power
        y, shape = self.y[claims, None], high / (self.power - 1)
        likeliest = self.weight[claims, None] * y**high / (high * self.dispersion)
        stride = np.ceil(np.sqrt(likeliest / (1 + shape)) / 3)
        counts = np.maximum(np.round(likeliest) - 24 * stride, 1) + stride * np.arange(48)
        z = (1 + shape) * np.log(likeliest) + shape * np.log(shape)
        terms = counts * z - gammaln(counts + 1) - gammaln(shape * counts)
        return float((np.log(stride / y) + logsumexp(terms, axis=1, keepdims=True)).sum())

    def free(self) -> list[tuple[float, float, float]]:
        """The value and bounds of each estimated parameter. Dispersion is a log, free of the loss's units."""
        spread = float(np.log(self.dispersion)) + (self.power - 2) * self.start()
        return [(spread, spread - 15, spread + 15), (self.power, *POWERS)][: len(self.estimates)]

    def moved(self, values: np.ndarray) -> Self:
        """This family at other values of its `free` parameters."""
        spread, power, *_ = *values.tolist(), self.power
        return replace(self, power=power, dispersion=float(np.exp(spread + (2 - power) * self.start())))

    def tuned(self, margin: np.ndarray) -> Self:
        """This family with Pearson's dispersion about these margins.

        Rows count by their information, or a single claim on a day's exposure would decide it.
        """
        mean = np.exp(margin)
        scale = self.weight * mean ** (1 - self.power)
        squares = (scale * (self.y - mean)) ** 2 + (1e-4 * scale * mean) ** 2  # never 0
        return replace(self, dispersion=float(squares.sum() / (scale * mean).sum()))


Family = Binomial | Tweedie
