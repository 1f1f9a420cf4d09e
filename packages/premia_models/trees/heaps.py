"""Other libraries' trees, as our heaps."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from premia_models.trees.forecaster import Trees


class Nodes(NamedTuple):
    """One tree, as lists with an item for each node. A leaf's children are -1."""

    left: Any
    right: Any
    feature: Any
    threshold: Any
    value: Any
    cover: Any


def as_heaps(trees: Sequence[Nodes], least_depth: int = 1) -> Trees:
    placed = [list(_places(tree)) for tree in trees]
    depth = max(least_depth, *((place + 1).bit_length() - 1 for tree in placed for _, place in tree))
    inner = 2**depth - 1
    feature = np.zeros((len(trees), inner), np.int64)
    threshold = np.full((len(trees), inner), np.inf, np.float32)
    value, cover = np.zeros((2, len(trees), 2 * inner + 1))
    for number, tree in enumerate(trees):
        for node, place in placed[number]:
            if splits := tree.left[node] >= 0:
                feature[number, place], threshold[number, place] = tree.feature[node], tree.threshold[node]
            while place < value.shape[1]:
                value[number, place], cover[number, place] = tree.value[node], tree.cover[node]
                if splits:
                    break
                place = 2 * place + 1
    return Trees(feature, threshold, value, cover)


def _places(tree: Nodes, node: int = 0, place: int = 0) -> Iterator[tuple[int, int]]:
    yield node, place
    if tree.left[node] >= 0:
        yield from _places(tree, tree.left[node], 2 * place + 1)
        yield from _places(tree, tree.right[node], 2 * place + 2)
