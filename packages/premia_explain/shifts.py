"""How forecasts move when one variable is altered: by forecasting again, or by a fast path."""

from collections.abc import Iterator
from dataclasses import replace
from functools import singledispatch

import numpy as np

from premia_explain.parts import ACTIVATIONS_A_BLOCK, after_first_layer, parts
from premia_features.design import Design, PanelArrays, slices
from premia_features.threads import in_threads
from premia_models.contract import Predictor
from premia_models.fitted import Fitted
from premia_models.linear.bases import SPLINE_TERMS, with_splines
from premia_models.linear.forecaster import Linear
from premia_models.networks.forecaster import Network
from premia_models.trees.forecaster import Trees
from premia_schemas.arrays import Doubles, Floats, Integers

_BLOCK_ROWS, _TREE_BLOCK_ROWS = 1024, 256
# The trees' loops take this many rows at once, and any that are left over one by one.
_LANES = 64


def fitted_shifts(fitted: Fitted, panel: PanelArrays, other: PanelArrays) -> Floats:
    """Variables × rows: how each forecast moves when that variable alone is taken from `other`.

    Variables are always in this order: the characteristics, the macro variables, industry.
    """
    shifts = forecast_shifts(fitted.forecaster, fitted.design(panel), fitted.design(other))
    shifts *= fitted.encoding.scale
    if fitted.encoding.centred:
        for moves in shifts:
            moves -= panel.by_row(panel.month_means(moves))
    return shifts


def forecast_shifts(forecaster: Predictor, design: Design, other: Design) -> Floats:
    shifts = np.zeros((design.panel.width + design.state.shape[1], len(design)), np.float32)
    for part in parts(forecaster):
        seen, altered = part.seen(design), part.seen(other)
        moves = np.empty((seen.panel.width + design.state.shape[1], len(design)), np.float32)
        fill_shifts(part.model, seen, altered, moves)
        shifts[part.variables(design)] += np.multiply(moves, part.weight, out=moves)
    return shifts


@singledispatch
def fill_shifts(model: Predictor, design: Design, other: Design, shifts: Floats) -> None:
    """Needs only `predict`: it forecasts again for each variable."""
    forecasts = model.predict(design)
    for variable, panel in enumerate(_one_altered(design.panel, other.panel)):
        shifts[variable] = model.predict(replace(design, panel=panel)) - forecasts


def _one_altered(panel: PanelArrays, other: PanelArrays) -> Iterator[PanelArrays]:
    """Each is good only until the next is asked for."""
    for name in ("characteristics", "macro"):
        usual, altered = getattr(panel, name), getattr(other, name)
        values = usual.copy()
        for column in range(values.shape[1]):
            values[:, column] = altered[:, column]
            yield replace(panel, **{name: values})
            values[:, column] = usual[:, column]
    yield replace(panel, industry=other.industry)


@fill_shifts.register
def _linear_shifts(model: Linear, design: Design, other: Design, shifts: Floats) -> None:
    width, terms = design.panel.width, SPLINE_TERMS if model.on_splines else 1
    if model.on_splines:
        design, other = with_splines(design), with_splines(other)
    interactions, dummies = np.split(model.slopes, [design.interactions])
    slopes = interactions.reshape(design.state.shape[1], -1).astype(np.float32)
    slopes_by_month, moved = design.state @ slopes, other.state - design.state

    def shift(blocks: list[tuple[int, slice]]) -> None:
        for month, rows in blocks:
            columns = design.panel.columns(rows)
            each = (other.panel.columns(rows) - columns) * slopes_by_month[month]
            shifts[:width, rows] = np.einsum("rct->cr", each.reshape(len(each), width, terms))
            shifts[width:-1, rows] = (moved[month, 1:, None] * slopes[1:]) @ columns.T

    in_threads(shift, design.tasks(_BLOCK_ROWS))
    by_industry: Doubles = np.append(dummies, 0)
    shifts[-1] = by_industry[other.dummy] - by_industry[design.dummy]


@fill_shifts.register
def _tree_shifts(trees: Trees, design: Design, other: Design, shifts: Floats) -> None:
    from premia_explain.kernels import add_tree_shifts
    from premia_models.trees.bins import aligned

    steps, width, dummies = _tree_steps(trees, design), design.panel.width, np.arange(len(design.industries))[:, None]
    states = np.hstack([design.state, other.state])

    def shift(blocks: list[tuple[int, slice]]) -> None:
        for month, rows in blocks:
            size, lines = rows.stop - rows.start, (2 * (width + len(dummies)), 2 * trees.feature.shape[1], len(shifts))
            columns, worths, moves = (aligned(count, size + -size % _LANES, np.float32) for count in lines)
            for source, half in zip((design, other), np.split(columns, 2), strict=True):
                half[:width, :size] = source.panel.characteristics[rows].T
                half[width:, :size] = source.dummy[rows] == dummies
            add_tree_shifts(columns, states[month], *steps, worths, moves)
            shifts[:, rows] = moves[:, :size]

    in_threads(shift, design.tasks(_TREE_BLOCK_ROWS))


def _tree_steps(trees: Trees, design: Design) -> tuple[Integers, Floats, Floats]:
    """For `add_tree_shifts`. Each tree is worked out from its leaves up: first as it is, and then for each variable, at
    only the nodes that split on it and those between. Altered columns, elements and worths follow the usual ones."""
    (count, inner), width, elements = trees.feature.shape, design.panel.width, design.state.shape[1]
    is_dummy = trees.feature >= design.interactions
    column = np.where(is_dummy, width + trees.feature - design.interactions, trees.feature % width)
    element = np.where(is_dummy, 0, trees.feature // width)
    of_column = np.where(is_dummy, width + elements - 1, column)
    # The state's first element is always 1, and belongs to no variable.
    of_element = np.where(element, width + element - 1, of_column)

    # Its order is that of the steps: by tree, then by variable, then from the last node to the root.
    redone, (tree, node) = np.zeros((count, 1 + width + elements, inner), bool), np.nonzero(trees.threshold < np.inf)
    path = ((node + 1 >> np.arange(trees.depth)[::-1, None]) - 1).clip(min=0)
    for variable in (of_column[tree, node], of_element[tree, node]):
        splits_on_it = (of_column[tree, path] == variable) | (of_element[tree, path] == variable)
        level, which = np.nonzero(np.logical_or.accumulate(splits_on_it))
        redone[tree[which], variable[which] + 1, path[level, which]] = True
    redone[:, 0] = True
    tree, variable, node = np.nonzero(redone[..., ::-1])
    variable, node = variable - 1, inner - 1 - node

    def line(nodes: Integers) -> Integers:
        is_altered = redone[tree, variable + 1, nodes.clip(0, inner - 1)] & (variable >= 0)
        return np.where(nodes < inner, nodes + inner * is_altered, -1)

    column, element, children = column[tree, node], element[tree, node], (2 * node + 1, 2 * node + 2)
    steps = (
        *map(line, (node, *children)),
        column + (width + len(design.industries)) * (of_column[tree, node] == variable),
        element + elements * ((of_element[tree, node] == variable) & (element > 0)),
        np.where((node == 0) | (line((node - 1) // 2) < inner), variable, -1),
        node,
    )
    leaves = _distinct(trees.value[:, inner:])[tree[:, None], (np.stack(children, axis=1) - inner).clip(min=0)]
    return np.stack(steps, axis=1, dtype=np.int32), trees.threshold[tree, node], leaves


def _distinct(values: Doubles) -> Floats:
    """In single precision, with each row's ties moved apart in the last bits."""
    bits, places = (values.astype(np.float32) + np.float32(0)).view(np.int32), np.arange(values.shape[1])
    order = bits.argsort()
    np.put_along_axis(bits, order, np.maximum.accumulate(np.sort(bits) - places, axis=1) + places, axis=1)
    return bits.view(np.float32)


@fill_shifts.register
def _network_shifts(network: Network, design: Design, other: Design, shifts: Floats) -> None:
    from premia_explain.kernels import add_unit_shifts, move_and_rectify

    width, finish, finish_rectified = design.panel.width, after_first_layer(network), after_first_layer(network, True)
    interactions, dummies = np.split(network.weights[0], [design.interactions])
    by_state = interactions.reshape(design.state.shape[1], width, -1)
    by_industry = np.pad(dummies, ((0, 1), (0, 0))) + network.biases[0]
    block_rows = max(1, ACTIVATIONS_A_BLOCK // dummies.shape[1])

    def shift(blocks: list[tuple[int, slice]]) -> None:
        for month, rows in blocks:
            values, folded = design.panel.characteristics[rows].T, np.tensordot(design.state[month], by_state, 1)
            products = folded.T @ values
            layer = np.add(products, by_industry[design.dummy[rows]].T, order="C")
            gaps, together = (other.panel.characteristics[rows].T - values).copy(), block_rows // values.shape[1]
            block, usual = np.zeros((len(shifts), values.shape[1]), np.float32), finish(layer)
            if len(network.weights) == 2:
                add_unit_shifts(layer, folded, network.weights[1].ravel(), gaps, block)
            else:
                moved = np.empty((min(together, width), *layer.shape), np.float32)
                for some in slices(width, together):
                    move_and_rectify(layer, folded[some], gaps[some], moved)
                    block[some] = finish_rectified(moved[: some.stop - some.start]) - usual
            for place, gap in enumerate((other.state[month] - design.state[month])[1:]):
                if len(read := np.flatnonzero(by_state[1 + place].any(axis=1))):
                    block[width + place] = finish(layer + (gap * by_state[1 + place, read]).T @ values[read]) - usual
            block[-1] = finish(products + by_industry[other.dummy[rows]].T) - usual
            shifts[:, rows] = block

    in_threads(shift, design.tasks(block_rows))
