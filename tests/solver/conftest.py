from itertools import compress, product

import numpy as np
import pytest
from pysat.solvers import Glucose4

from gnnx.argumentation import Framework


class Judge:
    """Dung's definitions on sets of names. It shares no code and no SAT solver with gnnx."""

    def __init__(self, framework):
        self.names = framework.names
        self.attacks = {(self.names[a], self.names[b]) for a, b in framework.attacks.tolist()}

    def targets(self, members):
        return {b for a, b in self.attacks if a in members}

    def defended(self, members):
        return set(self.names) - self.targets(set(self.names) - self.targets(members))

    def admissible(self, members):
        return members <= self.defended(members) and not members & self.targets(members)

    def is_extension(self, members, semantics):
        members = set(members)
        if semantics == "GR":
            least = set()
            while least != self.defended(least):
                least = self.defended(least)
            return members == least
        if semantics == "ST":
            return members == set(self.names) - self.targets(members)
        complete = members == self.defended(members) and self.admissible(members)
        return complete and (semantics == "CO" or not self._can_grow(members))

    def extensions(self, semantics):
        choices = product((0, 1), repeat=len(self.names))
        subsets = (frozenset(compress(self.names, choice)) for choice in choices)
        return {each for each in subsets if self.is_extension(each, semantics)}

    def _can_grow(self, members):
        number = {name: place for place, name in enumerate(self.names, start=1)}
        against = {name: [] for name in self.names}
        for a, b in self.attacks:
            against[b].append(number[a])
        clauses = [[number[name]] for name in members]
        clauses.append([number[name] for name in self.names if name not in members])
        for a, b in self.attacks:
            clauses += [[-number[a], -number[b]], [-number[b], *against[a]]]
        with Glucose4(bootstrap_with=clauses) as solver:
            return solver.solve()


@pytest.fixture(scope="session")
def judge():
    return Judge


@pytest.fixture(scope="session")
def drawn():
    """`drawn(seed, size)`: a random framework, often with mutual attacks and several components."""

    def draw(seed, size):
        random = np.random.default_rng(seed)
        pairs = random.integers(max(size, 1), size=(int(size * random.uniform(0.6, 2.2)), 2))
        mutual = pairs[random.random(len(pairs)) < random.choice([0.2, 0.6, 0.95]), ::-1]
        return Framework.of(size, np.concatenate([pairs, mutual]))

    return draw
