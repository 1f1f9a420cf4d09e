"""How forecasts move when one variable is altered: by forecasting again, or by a fast path."""

from collections.abc import Iterator
from dataclasses import replace
from functools import singledispatch

import numpy as np
from numpy.typing import NDArray

from premia_explain.parts import ACTIVATIONS_A_BLOCK, after_first_layer, parts
from premia_features.design import Design, PanelArrays
from premia_features.threads import in_threads
from premia_models.contract import Predictor
from premia_models.fitted import Fitted
from premia_models.linear.bases import SPLINE_TERMS, with_splines
from premia_models.linear.forecaster import Linear
from premia_models.networks.forecaster import Network
from premia_models.trees.forecaster import Trees
from premia_schemas.arrays import Doubles, Floats

_BLOCK_ROWS = 1024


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

    nodes, value, width = _describe_nodes(trees, design), trees.value.astype(np.float32), design.panel.width
    states, dummies = np.stack([design.state, other.state], axis=2), np.arange(len(design.industries))

    def shift(blocks: list[tuple[int, slice]]) -> None:
        for month, rows in blocks:
            columns = np.empty((rows.stop - rows.start, width + len(dummies), 2), np.float32)
            for side, source in enumerate((design, other)):
                columns[:, :width, side] = source.panel.characteristics[rows]
                columns[:, width:, side] = source.dummy[rows, None] == dummies
            moves = np.zeros((len(columns), len(shifts)), np.float32)
            add_tree_shifts(columns, states[month], nodes, trees.threshold, value, trees.depth, moves)
            shifts[:, rows] = moves.T

    in_threads(shift, design.tasks(_BLOCK_ROWS))


def _describe_nodes(trees: Trees, design: Design) -> NDArray[np.uint32]:
    """As `add_tree_shifts` takes them."""
    width, is_dummy = design.panel.width, trees.feature >= design.interactions
    column = np.where(is_dummy, width + trees.feature - design.interactions, trees.feature % width)
    element = np.where(is_dummy, 0, trees.feature // width)
    industry = width + design.state.shape[1] - 1
    # The state's first element is always 1, and belongs to no variable.
    variables = np.stack([np.where(is_dummy, industry, column), np.where(element, width + element - 1, industry + 1)])
    same_above = np.zeros_like(variables)
    for level in range(trees.depth - 1):
        below = np.arange(2 ** (level + 1) - 1, trees.feature.shape[1])
        ancestors = ((below + 1) >> (np.log2(below + 1).astype(int) - level)) - 1
        same_above[..., below] |= (variables[..., below] == variables[..., ancestors]) << level
    return np.stack([column, element, *variables, *same_above], axis=2).astype(np.uint32)


@fill_shifts.register
def _network_shifts(network: Network, design: Design, other: Design, shifts: Floats) -> None:
    from premia_explain.kernels import move_and_rectify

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
            block, moved = shifts[:, rows], np.empty((min(together, width), *layer.shape), np.float32)
            for some in (slice(j, min(j + together, width)) for j in range(0, width, together)):
                move_and_rectify(layer, folded[some], gaps[some], moved)
                block[some] = finish_rectified(moved[: some.stop - some.start])
            for place, gap in enumerate((other.state[month] - design.state[month])[1:]):
                block[width + place] = finish(layer + (gap * by_state[1 + place]).T @ values)
            block[-1] = finish(products + by_industry[other.dummy[rows]].T)
            block -= finish(layer)

    in_threads(shift, design.tasks(block_rows))
