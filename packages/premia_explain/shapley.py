"""SHAP values: each forecast as a base plus one contribution for each predictor, by sampling or by a fast path."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import singledispatch
from itertools import pairwise, product

import numpy as np

from premia_explain.parts import (
    ACTIVATIONS_A_BLOCK,
    INDUSTRY,
    UNATTRIBUTED,
    Combination,
    Recorded,
    Term,
    after_first_layer,
    by_term,
    parts,
    term_forecasts,
    weighted_sum,
)
from premia_features.design import NO_INDUSTRY, Design, PanelArrays, slices
from premia_features.macro_scaling import MacroScaler
from premia_features.threads import in_threads
from premia_models.contract import Predictor
from premia_models.fitted import Fitted
from premia_models.linear.bases import SPLINE_TERMS, with_splines
from premia_models.linear.forecaster import Linear
from premia_models.networks.forecaster import Network
from premia_models.trees.forecaster import Trees
from premia_schemas.arrays import Doubles, Floats, Integers

_BLOCK_ROWS = 1024
# The rows of a block share the kernel's tables.
_TREE_BLOCK_ROWS, _TREES_A_TASK = 4096, 600
_MADE_UP_ROWS = 50_000


@dataclass(frozen=True)
class Contributions:
    design: Design
    base: Doubles
    values: Doubles
    """Rows × predictors."""
    unattributed: Doubles | None = None
    """What a file of forecasts, or an ensemble's ranking or voting, adds. No predictor can be credited with it."""

    def by_predictor(self, macro_variables: Sequence[str]) -> dict[str, Doubles]:
        names = predictor_names(self.design.panel.names, macro_variables, self.design.industries)
        return dict(zip(names, self.values.T, strict=True)) | self._rest

    @property
    def _rest(self) -> dict[str, Doubles]:
        return {} if self.unattributed is None else {UNATTRIBUTED: self.unattributed}

    def by_characteristic(self) -> dict[str, Doubles]:
        """Sums each characteristic's predictors within a row. Any industry dummies count as one more."""
        design = self.design
        interactions, dummies = np.split(self.values, [design.interactions], axis=1)
        sums = interactions.reshape(len(self.base), design.state.shape[1], design.panel.width).sum(axis=1)
        named = dict(zip(design.panel.names, sums.T, strict=True))
        return named | ({INDUSTRY: dummies.sum(axis=1)} if design.industries else {}) | self._rest


def predictor_names(features: Sequence[str], macro_variables: Sequence[str], industries: Sequence[int]) -> list[str]:
    products = (f"{name}*{variable}" for variable in macro_variables for name in features)
    return [*features, *products, *(f"{INDUSTRY} {code:02}" for code in industries)]


def average_stocks(design: Design) -> Doubles:
    """Each month's mean of the predictors, over all its stocks."""
    averages, industries = np.empty((len(design.state), design.predictors)), len(design.industries)
    for month, (start, end) in enumerate(pairwise(design.panel.starts)):
        means = design.panel.columns(slice(start, end)).mean(axis=0, dtype=np.float64)
        shares = np.bincount(design.dummy[start:end], minlength=industries)[:industries] / (end - start)
        averages[month] = np.append(np.outer(design.state[month], means), shares)
    return averages


def shap_values(forecaster: Predictor, design: Design, rows: Integers, orderings: int, seed: int) -> Contributions:
    """For some rows of a design that holds their months whole. Base plus values is the forecast.

    Sampled parts that are averaged share the orderings out between them, since their errors average too.
    """
    pieces = list(parts(forecaster))
    sampled = sum(not isinstance(part.model, Linear | Trees) for part in pieces)
    pairs = math.ceil(orderings / 2 / max(1, sampled))
    base, values = np.zeros(len(rows)), np.zeros((design.predictors, len(rows)))
    for number, part in enumerate(pieces):
        found = part_shap(part.model, part.seen(design), rows, pairs, np.random.default_rng([seed, number]))
        base += part.weight * (part.constant + found.base)
        for place, column in zip(part.predictors(design), found.values.T, strict=True):
            values[place] += part.weight * column
    return Contributions(design, base, values.T)


def fitted_shap(fitted: Fitted, panel: PanelArrays, rows: Integers, orderings: int, seed: int) -> Contributions:
    found = shap_values(fitted.forecaster, fitted.design(panel), rows, orderings, seed)
    scale, months = fitted.encoding.scale, panel.months_of(rows)
    level: float | Doubles = fitted.encoding.offset
    if fitted.encoding.centred and len(rows):
        # A month's level takes forecasts for all its stocks, so earlier and later months are left out.
        first, end = months.min(), months.max() + 1
        level = fitted.levels(panel.window(first, end))[months - first]
    return Contributions(found.design, scale * found.base + level, scale * found.values)


def combined_shap(
    models: Mapping[str, Combination], panel: PanelArrays, rows: Integers, orderings: int, seed: int
) -> Iterator[tuple[str, Contributions]]:
    """Each model's values: the weighted sum of its terms'."""
    # Terms may know different industries, so each has room for every code. The base comes last.
    interactions = (1 + panel.macro.shape[1]) * panel.width

    def places(industries: tuple[int, ...]) -> Integers:
        return np.append(np.arange(interactions), interactions + np.array(industries, np.int64))

    def compute(term: Term) -> Doubles:
        laid_out = np.zeros((len(rows), interactions + NO_INDUSTRY + 1))
        if isinstance(term, Recorded):
            found = _recorded_shap(term, panel, rows)
        else:
            found = fitted_shap(term, panel, rows, orderings, seed)
        laid_out[:, places(found.design.industries)], laid_out[:, -1] = found.values, found.base
        return laid_out

    for name, by_member in by_term(models, compute):
        model, unattributed = models[name], None
        total, design = weighted_sum(model, by_member), Design(panel, MacroScaler(), model.industries)
        if model.rule or any(isinstance(term, Recorded) and term.shap is None for _, term in model.terms.values()):
            unattributed = model.combine(term_forecasts([model], panel), panel)[rows] - total.sum(axis=1)
        yield name, Contributions(design, total[:, -1], total[:, places(design.industries)], unattributed)


def _recorded_shap(term: Recorded, panel: PanelArrays, rows: Integers) -> Contributions:
    design = Design(panel, MacroScaler(), term.industries)
    if term.shap is None:
        means = panel.month_means(term.forecasts)
        return Contributions(design, means[panel.months_of(rows)], np.zeros((len(rows), design.predictors)))
    values = _under_own_names(term.shap[rows].astype(np.float64), design, rows)
    return Contributions(design, term.forecasts[rows] - values.sum(axis=1), values)


def _under_own_names(by_variable: Doubles, design: Design, rows: Integers) -> Doubles:
    """From rows × (characteristics, industry) to rows × predictors. Products with macro variables get nothing."""
    values = np.zeros((len(rows), design.predictors + 1))
    values[:, : design.panel.width] = by_variable[:, :-1]
    values[np.arange(len(rows)), design.interactions + design.dummy[rows].astype(np.int64)] = by_variable[:, -1]
    return values[:, :-1]


@singledispatch
def part_shap(
    model: Predictor, design: Design, rows: Integers, pairs: int, random: np.random.Generator
) -> Contributions:
    """Needs only `predict`. Shapley values against the month's average stock, which has no industry, from random
    orders in which the characteristics take the stock's own values.

    Each order is also walked backwards, which is exact for interactions of two characteristics. A characteristic
    moves together with its products with the macro variables, and is credited with them.
    """
    panel, variables = design.panel, design.panel.width + 1
    averages = (
        np.add.reduceat(panel.characteristics, panel.starts[:-1], dtype=np.float64) / np.diff(panel.starts)[:, None]
    )
    # A variable's step is when it takes the stock's value.
    steps = [
        walk
        for _ in range(pairs)
        for order in [random.permutation(variables)]
        for walk in (order, variables - 1 - order)
    ]
    base, values = np.empty(len(rows)), np.zeros((len(rows), variables))
    by_month, block_rows = np.argsort(rows, kind="stable"), max(1, _MADE_UP_ROWS // (variables + 1))
    for block in (by_month[some] for some in slices(len(rows), block_rows)):
        months = panel.months_of(rows[block])
        present, counts = np.unique(months, return_counts=True)
        stock, average = panel.characteristics[rows[block], None], averages[months, None].astype(np.float32)
        for step in steps:
            taken = step < np.arange(variables + 1)[:, None]
            characteristics = np.where(taken[:, :-1], stock, average).reshape(-1, panel.width)
            industry = np.where(taken[:, -1], panel.industry[rows[block], None], np.uint8(NO_INDUSTRY)).ravel()
            unknown, sizes = np.full(len(industry), np.nan), counts * (variables + 1)
            made_up = PanelArrays.of(characteristics, unknown, sizes, panel.macro[present], industry, panel.names)
            path = model.predict(replace(design, panel=made_up)).reshape(len(block), -1)
            base[block] = path[:, 0]
            values[block] += np.diff(path)[:, step]
    return Contributions(design, base, _under_own_names(values / len(steps), design, rows))


@part_shap.register
def _linear_shap(model: Linear, design: Design, rows: Integers, *_: object) -> Contributions:
    """φ = slope × (predictor − its mean over the month's stocks). A spline's terms count as one predictor."""
    fitted, terms = (with_splines(design), SPLINE_TERMS) if model.on_splines else (design, 1)
    averages, months = average_stocks(fitted), design.panel.months_of(rows)
    values = np.empty((len(rows), design.predictors), order="F")
    for block in slices(len(rows), _BLOCK_ROWS):
        each = (fitted.dense(rows[block]) - averages[months[block]]) * model.slopes
        interactions, dummies = np.split(each, [fitted.interactions], axis=1)
        values[block] = np.hstack([interactions.reshape(len(each), -1, terms).sum(axis=2), dummies])
    return Contributions(design, (model.intercept + averages @ model.slopes)[months], values)


@part_shap.register
def _tree_shap(trees: Trees, design: Design, rows: Integers, *_: object) -> Contributions:
    """Exact path-dependent TreeSHAP. The base is the mean forecast for the rows that the trees were grown on."""
    from premia_explain.kernels import add_tree_shap

    points, weights = np.polynomial.legendre.leggauss((trees.depth + 1) // 2)
    rule = np.array([(points + 1) / 2, weights / 2])
    used, feature = np.unique(trees.feature, return_inverse=True)
    values, blocks = np.zeros((design.predictors, len(rows))), slices(len(rows), _TREE_BLOCK_ROWS)
    gathered = in_threads(lambda block: (block, _predictors(design, rows[block], used)), blocks)

    def explain(task: tuple[tuple[slice, Floats], slice]) -> tuple[slice, Doubles]:
        (block, predictors), some = task
        sums, heaps = np.zeros(predictors.shape), (feature, trees.threshold, trees.value, trees.cover)
        add_tree_shap(predictors, *(heap[some] for heap in heaps), trees.depth, rule, sums)
        return block, sums

    for block, sums in in_threads(explain, product(gathered, slices(len(feature), _TREES_A_TASK))):
        values[used, block] += sums
    leaves = slice(trees.feature.shape[1], None)
    base = (trees.value[:, leaves] * trees.cover[:, leaves] / trees.cover[:, :1]).sum()
    return Contributions(design, np.full(len(rows), base), values.T)


def _predictors(design: Design, rows: Integers, used: Integers) -> Floats:
    """Only these predictors, in rising order, as predictors × rows."""
    products, dummies = np.split(used, [np.searchsorted(used, design.interactions)])
    elements, columns = np.divmod(products, design.panel.width)
    values = design.panel.characteristics[rows].T[columns] * design.state[design.panel.months_of(rows)].T[elements]
    return np.vstack([values, design.dummy[rows] == (dummies - design.interactions)[:, None]])


@part_shap.register
def _network_shap(
    network: Network, design: Design, rows: Integers, pairs: int, random: np.random.Generator
) -> Contributions:
    """Shapley values against the month's average stock, from random orders in which the predictors take the
    stock's own values.

    Each order is also walked backwards, which is exact for interactions of two predictors. All rows share the
    orders, so a stock's values do not depend on which others are explained with it.
    """
    from premia_explain.kernels import add_unit_shap

    first, finish = network.weights[0], after_first_layer(network)
    averages, months = average_stocks(design).astype(np.float32), design.panel.months_of(rows)
    starts = averages @ first + network.biases[0]
    # A predictor that no unit reads moves nothing, and takes no step.
    orders = np.stack([random.permutation(design.predictors) for _ in range(pairs)])
    orders = orders[np.count_nonzero(first, axis=1)[orders] > 0].reshape(pairs, -1)
    values = np.empty((len(rows), design.predictors), order="F")
    block_rows = max(1, ACTIVATIONS_A_BLOCK // first.shape[1])

    def walk_layers(origin: Floats, gaps: Floats, sums: Doubles) -> None:
        for some in (orders[part] for part in slices(pairs, block_rows // gaps.shape[1])):
            # The walk back starts from the stock itself, and undoes the predictors in the same order.
            forth = np.tile(origin, (len(some), 1, 1))
            back, before = forth + first.T @ gaps, np.empty((some.shape[1] + 1, *forth.shape[::2]), np.float32)
            before[0] = finish(forth) - finish(back)
            for step, changed in enumerate(some.T, start=1):
                move = np.einsum("ou,or->our", first[changed], gaps[changed])
                forth += move
                back -= move
                np.subtract(finish(forth), finish(back), out=before[step])
            for number, order in enumerate(some):
                sums[order] += np.diff(before[:, number], axis=0)

    def explain(block: slice) -> None:
        gaps = (design.dense(rows[block]) - averages[months[block]]).T.copy()
        origin, sums = starts[months[block]].T.copy(), np.zeros(gaps.shape)
        if len(network.weights) == 2:
            add_unit_shap(origin, first.T.copy(), network.weights[1].ravel(), gaps, orders, sums)
        else:
            walk_layers(origin, gaps, sums)
        values[block] = sums.T / (2 * pairs)

    in_threads(explain, slices(len(rows), block_rows))
    return Contributions(design, finish(starts.T)[months].astype(np.float64), values)
