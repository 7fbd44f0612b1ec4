"""Ibrahim and Lipsitz's weighted EM, for ratings that are missing not at random.

An unrated trip counts twice, as a negative and as a positive one, weighted by how likely each is under the
data model and the non-response model. A driver's intercept is missing too, so each trip is further split
over quadrature nodes. Louis's observed information speeds the steps up, and gives the intervals.
"""

import numpy as np
from scipy import linalg, sparse
from scipy.special import expit, log_expit, logsumexp

from ..mixed.design import Design
from ..mixed.shrink import ConvergenceError, Solution, finite

NODES, NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(15)
ACCELERATIONS = (1, 0.995, 0.98, 0.9, 0.5, 0)  # 1 is Newton's step and 0 is EM's
MAX_RATING_EFFECT = 8


class Likelihood:
    """Of ratings and their absence. Parameters: the data model's, the drivers' sd, then non-response's."""

    def __init__(self, design: Design, asked: np.ndarray, y: np.ndarray, start: Solution) -> None:
        matrix, rows = design.matrix, len(y)
        self.x, self.offset, self.width = matrix.dense, matrix.offset, matrix.dense.shape[1]
        self.y, self.unrated = y, np.isnan(y)
        self.asked = [np.column_stack([asked, np.full(rows, outcome)]) for outcome in (0, 1)]
        self.penalty = np.append(matrix.precisions(start.sds)[: self.width], np.zeros(asked.shape[1] + 2))
        nameless = matrix.codes[0] < 0  # each such trip has a driver of its own
        self.driver = np.where(nameless, matrix.sizes[0] + nameless.cumsum() - 1, matrix.codes[0])
        self.totals = sparse.csr_array((np.ones(rows), (self.driver, np.arange(rows))))
        ends = (0, nameless.sum())
        self.centre = np.pad(start.coefficients[self.width :] / start.sds[-1], ends)
        spread = start.hessian(matrix).variances()[self.width :] ** 0.5 / start.sds[-1]
        self.spread = np.pad(spread, ends, constant_values=1)

    def expect(self, parameters: np.ndarray) -> float:
        """The E step: set the weights of each node and outcome, and return the penalised log-likelihood."""
        beta, sd, alpha = np.split(parameters, [self.width, self.width + 1])
        self.nodes = self.centre[:, None] + self.spread[:, None] * NODES
        margin = (self.offset + self.x @ beta)[:, None] + sd * self.nodes[self.driver]
        self.p, self.skips = expit(margin), [expit(asked @ alpha) for asked in self.asked]
        sign = np.where(self.unrated, 1, -1)
        good, bad = (log_expit(sign * (asked @ alpha))[:, None] for asked in self.asked)
        good[self.y == 1] = bad[self.y == 0] = -np.inf
        self.weight = expit(margin + bad - good)
        by_row = np.logaddexp(good, margin + bad) + log_expit(-margin)
        widths = np.log(NODE_WEIGHTS / NODE_WEIGHTS.sum() * self.spread[:, None])
        joint = self.totals @ by_row + (widths + (NODES**2 - self.nodes**2) / 2)
        marginal = np.asarray(logsumexp(joint, axis=1, keepdims=True))
        self.posterior = np.exp(joint - marginal)
        return marginal.sum() - self.penalty @ parameters**2 / 2

    def adapt(self) -> None:
        """Move each driver's nodes to the posterior of that driver's intercept."""
        self.centre = (self.posterior * self.nodes).sum(1)
        spread = (self.posterior * (self.nodes - self.centre[:, None]) ** 2).sum(1) ** 0.5
        self.spread = np.maximum(spread, self.spread / 2)

    def modes(self) -> np.ndarray:
        """Each driver's likeliest intercept, in sds, as other fits give it: the mean, less half the skew."""
        apart = self.nodes - self.centre[:, None]
        return self.centre - (self.posterior * apart**3).sum(1) / (2 * self.spread**2)

    def negative(self) -> np.ndarray:
        """The weight of each trip's negative copy."""
        return (self.posterior[self.driver] * self.weight).sum(1)

    def information(self, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The score, the information in the augmented data, and how much of that is really missing."""
        surprises = [(self.unrated - skip)[:, None] for skip in self.skips]
        good, bad = (asked * surprise for asked, surprise in zip(self.asked, surprises, strict=True))
        data, missing, scores = np.zeros((self.width + 1,) * 2), np.zeros((len(parameters),) * 2), []
        by_node = zip(self.posterior.T, self.nodes.T, self.p.T, self.weight.T, strict=True)
        for share, node, p, weight in by_node:
            x, share = np.column_stack([self.x, node[self.driver]]), share[self.driver]
            either = np.hstack([x, bad - good])
            data += (x.T * (share * p * (1 - p))) @ x
            missing += (either.T * (share * weight * (1 - weight))) @ either
            by_row = np.hstack([x * (weight - p)[:, None], good + weight[:, None] * (bad - good)])
            scores.append(self.totals @ by_row)
        by_driver = np.einsum("jk,kjp->jp", self.posterior, scores)
        apart = np.concatenate((np.array(scores) - by_driver) * self.posterior.T[:, :, None] ** 0.5)
        negative = self.negative()
        copies = zip(self.asked, self.skips, (1 - negative, negative), strict=True)
        skipping = sum((asked.T * (weight * skip * (1 - skip))) @ asked for asked, skip, weight in copies)
        complete = linalg.block_diag(data, skipping) + np.diag(self.penalty)
        return by_driver.sum(0) - self.penalty * parameters, complete, missing + apart.T @ apart

    def overdispersion(self) -> float:
        """How much more the drivers' counts of unrated trips vary than the two models expect."""
        p = (self.posterior[self.driver] * self.p).sum(1)
        skip = self.skips[0] + p * (self.skips[1] - self.skips[0])
        excess, variance = self.totals @ (self.unrated - skip), self.totals @ (skip * (1 - skip))
        return float(np.mean(excess**2 / variance))


@finite()
def maximize(likelihood: Likelihood, at: np.ndarray, iterations: int) -> tuple[np.ndarray, np.ndarray]:
    """The estimates and their covariance."""
    likelihood.expect(at)
    for _ in range(iterations):
        likelihood.adapt()
        before = likelihood.expect(at)
        score, complete, missing = likelihood.information(at)
        for acceleration in ACCELERATIONS:
            if np.linalg.eigvalsh(information := complete - acceleration * missing)[0] <= 0:
                continue
            step = np.linalg.solve(information, score)
            if acceleration == 1 and step @ score < 1e-5 and abs(step[-1]) < 0.01:
                return at, np.linalg.inv(information)
            step /= max(1, np.abs(step).max())
            if likelihood.expect(at + step) >= before or acceleration == 0:
                at = at + step
                break
        if abs(at[-1]) > MAX_RATING_EFFECT:
            raise ConvergenceError(
                "a rating's effect on going unrated grows without bound: the non-response model is wrong "
                "for these trips, or they are too few; use --missing drop"
            )
    raise ConvergenceError.after(iterations)
