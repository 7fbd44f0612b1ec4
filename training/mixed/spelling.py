"""People type one level as `basic`, `Basic` and `basic.`. Ids and short codes are taken as they are."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

import polars as pl

_WORDS = re.compile(r"[^\W\d_]{3}\D*")


def respelled(
    table: pl.DataFrame, columns: Iterable[str], notes: list[str], known: Sequence[str] = ()
) -> pl.DataFrame:
    """The table with one spelling of each level of these columns: a `known` one, or else the commonest."""
    for name in dict.fromkeys(columns):
        if table[name].dtype != pl.String or name.endswith("_id"):
            continue
        counts = table[name].drop_nulls().alias("level").value_counts()
        found = counts.sort("count", "level", descending=True)["level"].to_list()
        usual = {_folded(level): level for level in reversed([*known, *found])}
        new = set(found).difference(known)
        if changes := {one: usual[_folded(one)] for one in new if usual[_folded(one)] != one}:
            table = table.with_columns(pl.col(name).replace(changes))
            notes.append("in {!r}, read {!r} as {!r}".format(name, *min(changes.items())))
    return table


def _folded(level: str) -> str:
    words = " ".join(unicodedata.normalize("NFKC", level).casefold().split()).removesuffix(".")
    return words if _WORDS.fullmatch(words) else level
