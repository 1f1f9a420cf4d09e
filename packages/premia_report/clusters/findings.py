"""How many clusters there are, and whether they follow the labels, in sentences."""

from premia_report.clusters.view import ClusterView
from premia_report.formatting import counted, decimal, percent

CLEARLY = 3
_DEGREES = ((0.7, "closely follow"), (0.3, "partly follow"), (0.05, "loosely follow"), (-1, "barely follow"))


def verdict(view: ClusterView) -> str:
    record, rows = view.record, counted(view.record.rows, view.noun)
    if record.k == 1:
        if record.chosen_by == "user":
            return f"The {rows} are kept as one cluster, as asked."
        return f"The {rows} form one cloud: splitting them in two gains no more than it would in uniform noise. " + (
            _higher_peak(view) or f"To split them anyway, set {view.k_setting}."
        )
    opening = {
        "gap": f"The gap statistic finds {record.k} clusters among the {rows}.",
        "user": f"The {rows} are split into {record.k} clusters, as asked.",
        "limit": f"The gap statistic still rises at {record.k} clusters, the most tried, so the {rows} are split "
        f"into that many. There may be more (see {view.max_k_setting}), or no natural number.",
    }[record.chosen_by]
    return f"{opening} The clusters account for {percent(record.explained)} of the variance."


def _higher_peak(view: ClusterView) -> str | None:
    """The rule stops at the first level step, which evenly spaced clusters can make early."""
    gap = view.tables["gap"]
    k, peak, error = gap.select("k", "gap", "s").row(gap["gap"].arg_max() or 0)
    if peak - CLEARLY * error > gap["gap"][0]:
        return f"Yet the gap is clearly higher at {k} clusters, so there may be finer groups: set {view.k_setting}."
    return None


def agreement(view: ClusterView) -> str | None:
    if (index := view.record.adjusted_rand) is None:
        return None
    degree = next(word for least, word in _DEGREES if index >= least)
    return (
        f"The clusters {degree} {view.label}: the adjusted Rand index is {decimal(index)}, "
        "where 1 is the same grouping and 0 is chance."
    )
