"""Greedy construction of a covering array with forbidden combinations (Cohen et al. 1997, AETG)."""

from itertools import combinations, permutations, product

import numpy as np


def build_covering_array(factors, forbidden, strength, *, seed=0, candidate_count=1, costly=()):
    """Return rows that contain every feasible combination of `strength` levels.

    `factors` maps each factor to its levels, and each row maps it to one level. Each entry of
    `forbidden` maps some factors to levels, and no row matches it in all of those factors. Each
    row is the best of `candidate_count` random candidates. A (factor, level) in `costly` is chosen
    only where it covers more than the factor's other levels.
    """
    builder = _ArrayBuilder(factors, forbidden, strength, costly, np.random.default_rng(seed))
    rows = []
    while (remaining := np.flatnonzero(builder.uncovered)).size:
        indices = np.unravel_index(builder.rng.choice(remaining), builder.uncovered.shape)
        start = [int(index) for index in indices]
        if (first := builder.complete_row(start)) is None:
            for order in permutations(start):
                builder.uncovered[order] = False
            continue
        candidates = [first, *(builder.complete_row(start) for _ in range(candidate_count - 1))]
        row = max(candidates, key=lambda row: builder.uncovered[np.ix_(*[row] * strength)].sum())
        builder.uncovered[np.ix_(*[row] * strength)] = False
        rows.append(dict(builder.levels[index] for index in sorted(row)))
    return rows


class _ArrayBuilder:
    """A row is a list of indices into `levels`; `uncovered` is a symmetric tensor over them."""

    def __init__(self, factors, forbidden, strength, costly, rng):
        self.rng, self.strength = rng, strength
        self.levels = [(name, level) for name, levels in factors.items() for level in levels]
        self.penalties = np.array([level in costly for level in self.levels], float)
        index_of = {level: index for index, level in enumerate(self.levels)}
        self.domains = [{index_of[name, level] for level in factors[name]} for name in factors]
        # A factor that is forbidden at all of its levels constrains nothing, and hides conflicts.
        forbidden = [
            {name: levels for name, levels in entry.items() if set(levels) != set(factors[name])}
            for entry in forbidden
        ]
        self.forbidden = [
            {index_of[level] for level in zip(entry, levels, strict=True)}
            for entry in forbidden
            for levels in product(*entry.values())
        ]
        factor_names = np.array([name for name, _ in self.levels])
        self.uncovered = np.ones([len(self.levels)] * strength, bool)
        for first, second in combinations(np.ix_(*[range(len(self.levels))] * strength), 2):
            self.uncovered &= factor_names[first] != factor_names[second]

    def complete_row(self, row):
        """Extend `row` to all factors by backtracking, or return None if that is infeasible."""
        chosen = set(row)
        remainders = [entry - chosen for entry in self.forbidden]
        if not all(remainders):
            return None
        blocked = set().union(*(remainder for remainder in remainders if len(remainder) == 1))
        domains = [domain - blocked for domain in self.domains if not domain & chosen]
        if not domains:
            return row
        # Forced and empty domains come first, so that an infeasible row fails without a search.
        domain = min(domains, key=lambda domain: (min(len(domain), 2), self.rng.random()))
        gains = self.uncovered[np.ix_(*[row] * (self.strength - 1))].reshape(-1, len(self.levels))
        scores = gains.sum(axis=0) + self.rng.random(len(self.levels)) - self.penalties
        for index in sorted(domain, key=lambda index: -scores[index]):
            if completed := self.complete_row([*row, index]):
                return completed
        return None
