"""Whether a challenger replaces the model in service, judged on feedback that neither has learned from."""

import numpy as np

from ...models.drowsiness import Drowsiness
from .recent import Row, auc, labels, log_losses, margins

FEWEST_OF_EACH = 4
LEAST_AUC = 0.6
_AUC_SLACK = 0.002
_PATIENCE = 3  # times a trial's length, to wait for both labels


def is_over(trial: list[Row], examples: int) -> bool:
    """Trials grow longer as feedback proves plentiful."""
    length = min(max(examples // 20, 30), 300)
    return len(trial) >= length * (1 if has_both(trial) else _PATIENCE)


def has_both(rows: list[Row]) -> bool:
    return FEWEST_OF_EACH <= labels(rows).sum() <= len(rows) - FEWEST_OF_EACH


def wins(challenger: Drowsiness, champion: Drowsiness | None, recent: list[Row], trial_rows: int) -> bool:
    """Its log-loss in the trial, the last of `recent`, must be lower by a standard error, and it must rank
    no worse, both there and over all recent rows. A model without an answer is taken to give even odds."""
    examples, drowsy, trial = [row.example for row in recent], labels(recent), slice(-trial_rows, None)
    new, old = (np.nan_to_num(margins(model, examples)) for model in (challenger, champion))
    gains = log_losses(drowsy[trial], old[trial]) - log_losses(drowsy[trial], new[trial])
    if gains.mean() <= gains.std() / np.sqrt(len(gains)):
        return False
    for part in (trial, slice(None)):
        new_auc, old_auc = auc(drowsy[part], new[part]), auc(drowsy[part], old[part])
        if new_auc is None or old_auc is None:
            if not old.any():
                return False
        elif new_auc < max(old_auc - _AUC_SLACK, LEAST_AUC):
            return False
    return True
