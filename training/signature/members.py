"""The learners of the ensemble. Each is a view of the trips and a classifier; add one to `MEMBERS`."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import rankdata
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

from ...features.track import Track
from ...features.trip.motion import motion_of
from ...features.trip.ngrams import movement_words, ngram_counts, second_words
from ...features.trip.path import path_of
from ...features.trip.segments import direction_words, segment_words
from ...features.trip.vector import trip_vector
from .store import Arrays


def whole_trip(track: Track) -> Arrays:
    """All that the members read of a trip."""
    motion = motion_of(track)
    if not motion.moves:
        return {}
    path = path_of(motion)
    return {
        "vector": trip_vector(motion),
        "movement": movement_words(motion),
        "seconds": second_words(motion),
        "segments": segment_words(path),
        "directions": direction_words(path),
        "path": path.astype(np.complex64).view(np.float32),
    }


def vectors(trips: Sequence[Arrays]) -> np.ndarray:
    return np.array([trip["vector"] for trip in trips])


def _ranks(trips: Sequence[Arrays]) -> np.ndarray:
    """Each statistic by its rank among these trips, with unit variance; a missing one in the middle."""
    rows = vectors(trips)
    known = np.isfinite(rows)
    ranks = (rankdata(np.where(known, rows, np.inf), axis=0) - 0.5) / np.maximum(known.sum(0), 1)
    return np.where(known, ranks - 0.5, 0) * np.sqrt(12)


def _rbf(trips: Sequence[Arrays]) -> np.ndarray:
    ranks = _ranks(trips)
    return rbf_kernel(ranks, gamma=1.5 / ranks.shape[1])


def _tf_idf(text: str, longest: int, trips: Sequence[Arrays]) -> np.ndarray:
    """Dense rows with the inner products of the tf-idf rows, so a ridge-penalised fit is the same on both."""
    counts = ngram_counts([trip[text] for trip in trips], longest)
    weights: Any = TfidfTransformer(sublinear_tf=True).fit_transform(counts).tocsc()
    common = np.diff(weights.indptr) > len(trips) // 10
    dense, sparse = weights[:, common].toarray(), weights[:, ~common]
    return np.linalg.cholesky(dense @ dense.T + (sparse @ sparse.T).toarray() + 1e-6 * np.eye(len(trips)))


def lightgbm(**settings: Any) -> Any:
    from lightgbm import LGBMClassifier

    defaults = {"n_estimators": 80, "learning_rate": 0.08, "num_leaves": 8, "min_child_samples": 5}
    speed = {"max_bin": 31, "colsample_bytree": 0.15, "force_col_wise": True, "n_jobs": 1}
    return LGBMClassifier(**defaults | speed | settings, importance_type="gain", random_state=0, verbose=-1)


class Member(NamedTuple):
    view: Callable[[Sequence[Arrays]], np.ndarray]
    classifier: Callable[[], Any]


_text_classifier = partial(LogisticRegression, C=10)
_lasso = partial(LogisticRegression, C=0.1, l1_ratio=1, solver="liblinear", random_state=0)

MEMBERS = {
    "svm": Member(_rbf, partial(SVC, kernel="precomputed")),
    "lightgbm": Member(vectors, lightgbm),
    "lasso": Member(_ranks, _lasso),
    "movement": Member(partial(_tf_idf, "movement", 5), _text_classifier),
    "seconds": Member(partial(_tf_idf, "seconds", 2), _text_classifier),
    "segments": Member(partial(_tf_idf, "segments", 4), _text_classifier),
    "directions": Member(partial(_tf_idf, "directions", 4), _text_classifier),
}


def margins(classifier: Any, rows: np.ndarray) -> np.ndarray:
    if hasattr(classifier, "booster_"):
        return classifier.booster_.predict(rows, raw_score=True, num_threads=1)
    return classifier.decision_function(rows)


def balanced(own: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Scale the weights so that the other drivers count as much as the driver, whatever their number."""
    return 1.5 * own.sum() * weights / np.where(own, weights[own].sum(), weights[~own].sum())
