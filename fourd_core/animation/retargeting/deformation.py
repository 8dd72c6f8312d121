"""How much of a character's surface each of its nodes moves, which tells bones that deform from controls."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from fourd_core.skeleton.character import Character


class Deformation:
    """In the pose of the character's nodes."""

    def __init__(self, character: Character) -> None:
        world, self.parents = character.nodes.world_transforms(), character.nodes.parents
        self.positions, self.mesh = world[:, :3, 3], character.pose()
        self.skins = [frozenset(part.skin.nodes.tolist()) for part in character.parts if part.skin]
        self.bones = frozenset[int]().union(*self.skins)

        blocks = [sparse.coo_array((0, len(world)))]
        for part in character.shown_parts(world):
            count = len(part.mesh.vertices)
            if part.skin:
                nodes, weights = part.skin.nodes[part.skin.joints], part.skin.weights
            else:
                holder = max(self.bones.intersection(self.ancestors(part.node)), default=part.node)
                nodes, weights = np.full((count, 1), holder), np.ones((count, 1))
            places = np.arange(count).repeat(nodes.shape[1]), nodes.ravel()
            blocks.append(sparse.coo_array((weights.ravel(), places), (count, len(world))))
        self.areas = sparse.vstack(blocks).T.tocsr() @ sparse.diags_array(self.mesh.vertex_areas())
        """Node × vertex: the area that is weighted to each. A mesh with no skin counts for the bone it hangs from."""
        self.carried = self.areas.sum(axis=1)
        """The area that is weighted to each node itself."""
        self.moved = self.carried.copy()
        """And with that of the nodes below it."""
        for node in reversed(np.flatnonzero(np.array(self.parents) >= 0)):
            self.moved[self.parents[node]] += self.moved[node]

    def ancestors(self, node: int) -> list[int]:
        return ancestors(self.parents, node)

    def shared_ancestors(self, *nodes: int) -> list[int]:
        return [level[0] for level in zip(*map(self.ancestors, nodes), strict=False) if len(set(level)) == 1]

    def is_above(self, upper: int, lower: int) -> bool:
        return upper in self.ancestors(lower)[:-1]

    def distance(self, first: int, second: int) -> float:
        return float(np.linalg.norm(self.positions[first] - self.positions[second]))


def ancestors(parents: Sequence[int], node: int) -> list[int]:
    """From the root down to `node` itself."""
    chain = [node]
    while parents[chain[-1]] >= 0:
        chain.append(parents[chain[-1]])
    return chain[::-1]
