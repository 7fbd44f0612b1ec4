"""LightGBM's trees as arrays, so that serving needs no LightGBM and a bad model cannot crash it."""

from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numba
import numpy as np

from ..telemetry.errors import ArtifactError
from .artifact import Artifact

if TYPE_CHECKING:
    from lightgbm import Booster


class Trees(NamedTuple):
    """Nodes in depth-first order, so a split's left child is the next node."""

    roots: np.ndarray
    feature: np.ndarray  # -1 at a leaf
    value: np.ndarray  # a split's threshold, or a leaf's margin
    right: np.ndarray
    missing_left: np.ndarray

    @classmethod
    def from_lightgbm(cls, booster: "Booster") -> Self:
        """Export a model with one output and numeric splits."""
        nodes: list[tuple[int, float, int, bool]] = []

        def add(node: dict[str, Any]) -> int:
            at = len(nodes)
            nodes.append((-1, node.get("leaf_value", 0.0), 0, False))
            if "split_feature" in node:
                add(node["left_child"])
                # A split that saw no missing value in training reads one as 0.
                left = node["default_left"] if node["missing_type"] == "NaN" else node["threshold"] >= 0
                nodes[at] = (node["split_feature"], node["threshold"], add(node["right_child"]), left)
            return at

        roots = [add(tree["tree_structure"]) for tree in booster.dump_model()["tree_info"]]
        columns = [roots, *zip(*nodes, strict=True)]
        return cls(*(np.array(column, dtype) for column, dtype in zip(columns, _DTYPES, strict=True)))

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {f"trees.{name}": array for name, array in self._asdict().items()}

    @classmethod
    def from_artifact(cls, artifact: Artifact, n_features: int) -> Self:
        """Read trees back, checking that every walk ends at a leaf within bounds."""
        fields = zip(cls._fields, _DTYPES, strict=True)
        trees = cls(*(artifact.array(f"trees.{name}", dtype, None) for name, dtype in fields))
        n = len(trees.feature)
        splits = np.flatnonzero(trees.feature >= 0)
        if not (
            all(len(array) == n for array in trees[1:])
            and ((trees.roots >= 0) & (trees.roots < n)).all()
            and (trees.feature < n_features).all()
            and ((trees.right[splits] > splits) & (trees.right[splits] < n)).all()
        ):
            raise ArtifactError(f"model {artifact.name!r}: its trees are malformed")
        return trees

    def margin(self, rows: np.ndarray) -> np.ndarray:
        """LightGBM's raw score for each row."""
        return _margin(*self, rows)


_DTYPES = (np.int32, np.int32, np.float64, np.int32, np.bool_)


def probability(log_odds: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(log_odds / 2)


@numba.njit(cache=True)
def _margin(
    roots: np.ndarray,
    feature: np.ndarray,
    value: np.ndarray,
    right: np.ndarray,
    missing_left: np.ndarray,
    rows: np.ndarray,
) -> np.ndarray:
    margins = np.zeros(len(rows))
    for i, row in enumerate(rows):
        for node in roots:
            while feature[node] >= 0:
                x = row[feature[node]]
                node = node + 1 if x <= value[node] or (np.isnan(x) and missing_left[node]) else right[node]
            margins[i] += value[node]
    return margins
