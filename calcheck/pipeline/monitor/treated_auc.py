"""The AUC that is lost by leaving out treated rows, which narrows the range of the risks."""

from dataclasses import dataclass

import numpy as np

from calcheck.cohort.columns.dates import Days
from calcheck.cohort.columns.groups import Grouping
from calcheck.cohort.timeline import UnfilteredRows
from calcheck.stats.arrays import Floats, Ints, Mask, as_array
from calcheck.stats.monitoring.auc_charts import RankedRows, estimate_block_aucs


@dataclass(frozen=True)
class ExpectedOutcomes:
    """Treated and untreated `rows`, with each one's predicted risk as its outcome."""

    rows: RankedRows
    is_untreated: Mask
    groupings: list[Grouping]

    @classmethod
    def from_rows(cls, unfiltered: UnfilteredRows, dates: Days) -> ExpectedOutcomes | None:
        """Return the rows of `unfiltered` on the steps `dates`, or None if no row is treated."""
        is_treated, risk = unfiltered.get_omitted_mask("treated"), unfiltered.prediction.risk
        if not is_treated.any():
            return None
        is_dated = ~np.isnat(unfiltered.days)
        indices = np.flatnonzero((unfiltered.is_used | is_treated) & is_dated & ~np.isnan(risk))
        indices = indices[np.argsort(risk[indices])]
        risk, count = risk[indices], unfiltered.row_counts[indices]
        weight = count if unfiltered.weight is None else count * unfiltered.weight[indices]
        weight, step = np.nan_to_num(weight), np.searchsorted(dates, unfiltered.days[indices])
        rows = RankedRows(risk, step, weight * risk, weight * (1 - risk), count, weight)
        groupings = [grouping.select_rows(indices) for grouping in unfiltered.groupings]
        return cls(rows, ~is_treated[indices], groupings)

    def compute_auc_loss(self, column: str | None, level: str | None, edges: Ints) -> Floats:
        """Return the model-based AUC of all rows less that of the untreated, between `edges`.

        The rows are those with `level` in `column`, or all if `column` is None.
        """
        mask = np.ones(len(self.is_untreated), bool)
        for grouping in self.groupings:
            if grouping.column == column:
                mask = np.array([name == level for name in grouping.categories])[grouping.codes]
        overall = estimate_block_aucs(self.rows.select_rows(mask), edges)
        untreated = estimate_block_aucs(self.rows.select_rows(mask & self.is_untreated), edges)
        return as_array(overall.auc - untreated.auc)
