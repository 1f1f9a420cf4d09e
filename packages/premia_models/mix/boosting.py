"""Boosting in which each tree sees a random share of the months, and a few random cuts of each input."""

from dataclasses import dataclass, replace

import numpy as np

from premia_features.threads import in_threads
from premia_models.mix.window import Forecasts, Window
from premia_models.trees.bins import BINS, CACHE_LINE, Bins, Codes, bin_products
from premia_models.trees.forecaster import Trees
from premia_models.trees.growing import BLOCK_ROWS, Tree, add_trees, as_trees, grow_tree, room_for_places
from premia_models.trees.histograms import Indices, Sample, Unsigned, histograms
from premia_schemas.arrays import Doubles, Floats, Integers
from premia_schemas.compiled import kernel, prefetch, summing_kernel

_SHARE_OF_MONTHS = 0.4
_MOST_ROWS_A_TREE = 150_000
_LEAST_LEAF, _LEAF_PENALTY = 30.0, 30.0
_WEIGHT_BITS, _WEIGHT_UNITS, _GRADIENT_UNITS = 29, 256, 4096


@dataclass(frozen=True)
class Growth:
    depth: int
    cuts: int
    """Tried for each input at each node."""
    trees: int
    """For each fold."""
    rate: float
    chances: Doubles
    """With which each input is offered to a tree."""
    draws: int
    """Of an input, for each tree. Some draw the same one."""


class Boosting:
    """Bins a window's inputs once, for any number of boosters."""

    def __init__(self, window: Window) -> None:
        self._window, self._inverses, design = window, window.noise.inverses, window.design
        even = np.linspace(-1, 1, BINS + 1)[1:-1]
        # Narrow in the tails, where small groups of stocks earn very different returns.
        levels = (1 + 0.9 * np.sin(even * np.pi / 2) + 0.1 * even) / 2
        edges = np.quantile(window.sample, levels, axis=0, method="nearest").T.astype(np.float32, order="C")
        self._bins = bin_products(design, window.predictors, edges)
        self._target = design.target.astype(np.float32)
        self._weights = design.panel.weighted(np.ones(len(design))).astype(np.float32)

    def fit(self, growth: Growth, random: np.random.Generator) -> tuple[Trees, Forecasts]:
        """The mean of one booster for each fold."""
        window = self._window
        months = [np.flatnonzero(window.outside(fold)) for fold in window.folds]
        boosted = in_threads(lambda job: self._boost(growth, *job), zip(months, random.spawn(len(months)), strict=True))
        grown, forecasts = zip(*boosted, strict=True)
        trees = as_trees(self._bins, [tree for some in grown for tree in some])
        held_out = np.concatenate(
            [made[window.rows_of(fold)] for made, fold in zip(forecasts, window.folds, strict=True)]
        )
        return replace(trees, value=trees.value / len(months)), Forecasts(held_out, np.mean(forecasts, axis=0))

    def _boost(self, growth: Growth, months: Integers, random: np.random.Generator) -> tuple[list[Tree], Floats]:
        starts, inner = self._window.design.panel.starts, 2**growth.depth - 1
        share = min(_SHARE_OF_MONTHS, _MOST_ROWS_A_TREE / np.diff(starts)[months].sum())
        count, chances = max(1, round(share * len(months))), growth.chances / growth.chances.sum()
        # Dealt from shuffled packs, so that every month is used equally often.
        dealt = np.concatenate([random.permutation(months) for _ in range(growth.trees * count // len(months) + 1)])
        split, cut = np.empty((growth.trees, inner), np.int64), np.empty((growth.trees, inner), np.uint8)
        value, trees = np.empty((growth.trees, 2 * inner + 1), np.float32), []
        forecasts = np.zeros(starts[-1], np.float32)
        progress = np.zeros(starts[-1] // BLOCK_ROWS + 1, np.int64), forecasts, room_for_places(growth.depth)
        for n, hand in enumerate(np.sort(dealt[: growth.trees * count].reshape(growth.trees, count))):
            inputs = np.unique(random.choice(len(chances), growth.draws, p=chances))
            cuts = random.integers(BINS - 1, size=(inner, len(inputs), growth.cuts))
            _catch_up(self._bins, starts[hand], starts[hand + 1], split[:n], cut[:n], value[:n], *progress)
            trees.append(self._tree(growth, forecasts, hand, inputs, cuts))
            split[n], cut[n], value[n], _ = trees[-1]
        _catch_up(self._bins, starts[:-1], starts[1:], split, cut, value, *progress)
        return trees, forecasts

    def _tree(self, growth: Growth, forecasts: Floats, months: Integers, inputs: Integers, cuts: Integers) -> Tree:
        """Fitted to these months' filtered errors."""
        panel = self._window.design.panel
        rows, packed = gradients(
            panel.characteristics.T, self._inverses, panel.starts, months, self._target, forecasts, self._weights
        )
        sample = Sample(rows, packed, _WEIGHT_BITS, _WEIGHT_UNITS / _GRADIENT_UNITS)
        limits = _LEAST_LEAF * _WEIGHT_UNITS, _LEAF_PENALTY * _WEIGHT_UNITS
        root = histograms(self._bins, sample, inputs)
        tree: Tree = grow_tree(self._bins, sample, root, growth.depth, inputs[None], cuts, *limits)
        return tree._replace(value=growth.rate * tree.value, cover=tree.cover / _WEIGHT_UNITS)


@kernel
def _catch_up(
    bins: Bins,
    starts: Integers,
    ends: Integers,
    split: Integers,
    cut: Codes,
    value: Floats,
    added: Integers,
    forecasts: Floats,
    places: Unsigned,
) -> None:
    """Brings these runs of rows up to date with the trees. `added` counts the trees in each block's forecasts.

    A tree needs few of the months, so the others wait, and then take many trees while their bins are in the cache.
    """
    for run in range(len(starts)):
        for block in range(starts[run] // BLOCK_ROWS, (ends[run] - 1) // BLOCK_ROWS + 1):
            start, done = block * BLOCK_ROWS, added[block]
            end, added[block] = min(start + BLOCK_ROWS, len(forecasts)), len(split)
            for column in range(len(bins.by_column) if done < len(split) else 0):
                for row in range(start, end, CACHE_LINE):
                    prefetch(bins.by_column, column * bins.by_column.shape[1] + row)
            add_trees(bins, start, end, split[done:], cut[done:], value[done:], forecasts, places)


@summing_kernel
def gradients(
    characteristics: Floats,
    inverses: Doubles,
    starts: Integers,
    months: Integers,
    target: Floats,
    forecasts: Floats,
    weights: Floats,
) -> tuple[Indices, Integers]:
    """These months' rows, and their weighted errors as `FactorNoise.filtered` leaves them, packed with the weights.

    `characteristics` has a row for each, and `inverses` are the noise's.
    """
    width, sizes = len(characteristics), starts[months + 1] - starts[months]
    rows, packed = np.empty(sizes.sum(), np.uint32), np.empty(sizes.sum(), np.int64)
    exposures, done = np.empty(width + 1), 0
    for month in months:
        start, end = starts[month], starts[month + 1]
        errors, weight = target[start:end] - forecasts[start:end], weights[start:end]
        weighted = errors * weight
        for j in range(width):
            values, total = characteristics[j, start:end], np.float32(0)
            for i in range(end - start):
                total += values[i] * weighted[i]
            exposures[j] = total
        exposures[width] = weighted.sum()
        for j in range(width + 1):
            common = 0.0
            for k in range(width + 1):
                common += inverses[month, j, k] * exposures[k]
            move = np.float32(common)
            if j == width:
                errors -= move
            else:
                values = characteristics[j, start:end]
                for i in range(end - start):
                    errors[i] -= move * values[i]
        month_rows, month_packed = rows[done : done + end - start], packed[done : done + end - start]
        for i in range(end - start):
            gradient = np.int64(np.rint(errors[i] * weight[i] * np.float32(_GRADIENT_UNITS)))
            month_rows[i] = start + i
            month_packed[i] = (gradient << _WEIGHT_BITS) + np.int64(np.ceil(weight[i] * np.float32(_WEIGHT_UNITS)))
        done += end - start
    return rows, packed
