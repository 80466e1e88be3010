"""Boosted trees that serve all outputs at once. They never extrapolate, so they fail unlike a network."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator
from sklearn.tree import ExtraTreeRegressor

from nightround.stats.arrays import Floats
from nightround_models.training.graph import Graph
from nightround_models.training.training_set import TrainingSet

LEAF = -1
PRIOR_CURVATURE = 2.0  # keeps a leaf of few or very sure records from taking a large step


@dataclass(frozen=True)
class Trees:
    start: Floats
    trees: list[tuple[Any, Floats]]
    """scikit-learn's structure of each tree, and the scores that each of its nodes adds."""

    @classmethod
    def fit(
        cls, training_set: TrainingSet, rng: Generator, *, count: int, leaves: int, rate: float, sample: int
    ) -> "Trees":
        """Each tree is grown on a fresh `sample` of records."""
        heads = training_set.heads
        model = cls(heads.start(training_set.targets), [])
        scores = np.tile(model.start, (len(training_set), 1))
        for _ in range(count):
            rows = rng.choice(len(training_set), min(sample, len(training_set)), replace=False)
            features, current = training_set.features[rows], scores[rows]
            gradient = heads.gradient(current, training_set.targets[rows])
            tree = (
                ExtraTreeRegressor(
                    max_leaf_nodes=leaves,
                    min_samples_leaf=5,
                    max_features=min(features.shape[1], 32),
                    random_state=rng.integers(2**31),
                )
                .fit(features, gradient, check_input=False)
                .tree_
            )
            curvature = np.zeros((tree.node_count, heads.width))
            np.add.at(curvature, tree.apply(features), heads.curvature(current))
            totals = tree.value[:, :, 0] * tree.n_node_samples[:, np.newaxis]
            steps = (-rate * totals / (curvature + PRIOR_CURVATURE)).astype(np.float32)
            model.trees.append((tree, steps))
            scores += steps[tree.apply(training_set.features)]
        return model

    def scores(self, features: Floats) -> Floats:
        return np.asarray(self.start + sum(steps[tree.apply(features)] for tree, steps in self.trees))

    def export(self, graph: Graph, features: str) -> str:
        def joined(field: str) -> Any:
            return np.concatenate([getattr(tree, field) for tree, _ in self.trees])

        sizes = [tree.node_count for tree, _ in self.trees]
        tree_ids = np.repeat(np.arange(len(sizes)), sizes)
        node_ids = np.concatenate([np.arange(size) for size in sizes])
        is_leaf = joined("children_left") == LEAF
        width = len(self.start)
        return graph.op(
            "TreeEnsembleRegressor",
            features,
            domain="ai.onnx.ml",
            n_targets=width,
            base_values=self.start.tolist(),
            nodes_treeids=tree_ids.tolist(),
            nodes_nodeids=node_ids.tolist(),
            nodes_modes=np.where(is_leaf, "LEAF", "BRANCH_LEQ").tolist(),
            nodes_featureids=joined("feature").clip(0).tolist(),
            nodes_values=joined("threshold").tolist(),
            nodes_truenodeids=joined("children_left").clip(0).tolist(),
            nodes_falsenodeids=joined("children_right").clip(0).tolist(),
            target_treeids=tree_ids[is_leaf].repeat(width).tolist(),
            target_nodeids=node_ids[is_leaf].repeat(width).tolist(),
            target_ids=np.tile(np.arange(width), is_leaf.sum()).tolist(),
            target_weights=np.vstack([steps for _, steps in self.trees])[is_leaf].ravel().tolist(),
        )
