"""Sums over the sites in a ball, at a cost that follows its surface and not its volume.

The sites are put in the order of a k-d tree. A ball then holds a few runs of them, each a difference of running sums.
"""

import numpy as np

from lissom.arrays import Floats, Integers
from lissom.compiled import kernel, subroutine

_LEAF = 12


class BallTree:
    """Node 1 holds all sites, and node k is cut in the middle into 2k and 2k + 1."""

    def __init__(self, points: Floats) -> None:
        self._order = np.arange(len(points))
        ranges, boxes = [np.zeros((1, 2), np.intp)], [np.zeros((1, 2, points.shape[1]))]  # there is no node 0
        for level in range(max(int(np.log2(len(points) / _LEAF)), 0) + 1):
            cuts = np.arange(2**level + 1) * len(points) // 2**level
            ordered = points[self._order]
            low, high = np.minimum.reduceat(ordered, cuts[:-1]), np.maximum.reduceat(ordered, cuts[:-1])
            ranges.append(np.column_stack([cuts[:-1], cuts[1:]]))
            boxes.append(np.stack([low, high], axis=1))
            node = np.repeat(np.arange(2**level), np.diff(cuts))
            along_widest = ordered[np.arange(len(points)), (high - low).argmax(axis=1)[node]]
            self._order = self._order[np.lexsort([along_widest, node])]
        self._arrays = points[self._order], np.concatenate(ranges), np.concatenate(boxes)

    def running_sums(self, terms: Floats) -> Floats:
        """Of `terms`, which have a row for each site."""
        return np.cumsum(np.vstack([np.zeros_like(terms[:1]), terms[self._order]]), axis=0)

    def sums(self, running: Floats, targets: Floats, reaches: Floats) -> Floats:
        """For each target, the sum of the terms of the sites within its reach."""
        out = np.zeros((len(targets), running.shape[1]))
        _add_runs(*self._arrays, running, targets, reaches, out)
        return out


@kernel
def _add_runs(
    points: Floats, ranges: Integers, boxes: Floats, running: Floats, targets: Floats, reaches: Floats, out: Floats
) -> None:
    edges = np.empty(len(points) + 2, np.int64)
    for j in range(len(targets)):
        for k in range(0, _find_edges(points, ranges, boxes, targets[j], reaches[j] ** 2, edges), 2):
            total, first, last = out[j], running[edges[k]], running[edges[k + 1]]
            for term in range(len(total)):
                total[term] += last[term] - first[term]


@subroutine
def _find_edges(points: Floats, ranges: Integers, boxes: Floats, target: Floats, square: float, edges: Integers) -> int:
    """Lists where runs of sites in the ball start and stop, and counts those places. It is odd inside a run."""
    node, count = 1, 0
    while node:
        nearest, farthest = 0.0, 0.0
        for axis in range(len(target)):
            below, above = boxes[node, 0, axis] - target[axis], target[axis] - boxes[node, 1, axis]
            nearest, farthest = nearest + max(below, above, 0.0) ** 2, farthest + min(below, above) ** 2
        if nearest > square or farthest <= square:
            edges[count] = ranges[node, 0]
            count += (farthest <= square) ^ (count & 1)
        elif 2 * node < len(ranges):
            node *= 2
            continue
        else:
            for i in range(ranges[node, 0], ranges[node, 1]):
                distance = 0.0
                for axis in range(len(target)):
                    distance += (points[i, axis] - target[axis]) ** 2
                edges[count] = i
                count += (distance <= square) ^ (count & 1)
        while node & 1:  # up to the first node with a sibling still to visit, or past the root
            node >>= 1
        node += node > 0
    edges[count] = len(points)
    return count + (count & 1)
