"""Whether a challenger replaces the model in service, judged on feedback that neither has learned from."""

import numpy as np

from ...models.drowsiness import Drowsiness
from .faults import sound
from .recent import Row, auc, labels, log_losses, margins

FEWEST_OF_EACH = 4
_AUC_SLACK = 0.002
_BEYOND_CHANCE = 3  # standard errors
_PATIENCE = 3  # times a trial's length, to wait for both labels


def is_over(trial: list[Row], examples: int) -> bool:
    """Trials grow longer as feedback proves plentiful."""
    length = min(max(examples // 20, 40), 300)
    return len(trial) >= length * (1 if has_both(trial) else _PATIENCE)


def has_both(rows: list[Row]) -> bool:
    return FEWEST_OF_EACH <= labels(rows).sum() <= len(rows) - FEWEST_OF_EACH


def wins(challenger: Drowsiness, champion: Drowsiness | None, trial: list[Row], recent: list[Row]) -> bool:
    """It must do better in the trial, and also on all recent rows, lest it only follow the latest spell."""
    if not (has_both(recent) or _mistaken(champion, recent)):
        return False  # one label says nothing of the other: hours of "alert" would only dull the model
    return all(_better(challenger, champion, sound(challenger, rows)) for rows in (trial, recent))


def _mistaken(model: Drowsiness | None, rows: list[Row]) -> bool:
    """Whether it does worse than even odds, as on alerts that were dismissed."""
    served = np.nan_to_num(margins(model, [row.example for row in rows]))
    return bool(log_losses(labels(rows), served).mean() > np.log(2))


def _better(challenger: Drowsiness, champion: Drowsiness | None, rows: list[Row]) -> bool:
    """Log-loss is lower by a standard error, and AUC no lower and beyond chance. No answer is even odds."""
    examples, drowsy = [row.example for row in rows], labels(rows)
    new, old = (np.nan_to_num(margins(model, examples)) for model in (challenger, champion))
    gains = log_losses(drowsy, old) - log_losses(drowsy, new)
    if gains.mean() <= gains.std() / np.sqrt(len(rows)):
        return False
    if not has_both(rows):
        return bool(old.any())
    chance = 0.5 + _BEYOND_CHANCE * np.sqrt(len(rows) / (12 * drowsy.sum() * (~drowsy).sum()))
    return (auc(drowsy, new) or 0) >= max((auc(drowsy, old) or 0) - _AUC_SLACK, chance)
