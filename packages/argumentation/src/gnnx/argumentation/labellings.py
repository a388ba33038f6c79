"""The complete labellings of a framework, held by one incremental SAT solver."""

from collections.abc import Collection, Iterable
from itertools import pairwise
from math import inf
from threading import TIMEOUT_MAX

import numpy as np
from numpy.typing import NDArray
from pysat.solvers import Minisat22

from gnnx.argumentation.clock import time_left
from gnnx.argumentation.framework import Framework, grouped

# Most calls end long before this much work, and are spared the thread that a hard one needs.
PROPAGATIONS = 500_000
ATTACKS_PER_GLANCE = 10_000


class StalledError(Exception):
    """The allowance ran out. What the solver has learnt stays, so asking again goes further."""


class Labellings:
    """Variable `a`, counted from 1, says that argument a is in; `a + size` says that it is out.

    Any method raises `TimeoutError` once the deadline has passed.

    attackers: Each argument's attackers, as variables. Entry 0 is unused.
    allowance: The conflicts that `find` may still spend. A call counts as one more.
    latest, seen, has_stalled: Since `forget`, the labelling found last, the variables true in any,
        and whether an allowance has run out.
    """

    def __init__(self, framework: Framework, deadline: float) -> None:
        self.size = size = framework.size
        self.arguments = range(1, size + 1)
        self.attackers: list[list[int]] = [[]]
        self.allowance = inf
        self.switches = 0
        self.forget()
        self._deadline = deadline
        self._conflicts = 0
        # A propagation takes longer where arguments have more attacks.
        self._glance = 1 + PROPAGATIONS * size // (1 + size + len(framework.attacks))
        self._solver = Minisat22()
        self.require = require = self._solver.add_clause
        time_left(deadline)
        flat, starts = grouped(size, framework.attacks[:, 1], framework.attacks[:, 0] + 1)
        for argument, (start, end) in enumerate(pairwise(starts), start=1):
            out, against = argument + size, flat[start:end]
            self.attackers.append(against)
            require((-argument, -out))
            require([-out, *against])
            require([argument, *[-attacker - size for attacker in against]])
            for first in range(0, end - start, ATTACKS_PER_GLANCE):
                time_left(deadline)
                for attacker in against[first : first + ATTACKS_PER_GLANCE]:
                    require((-attacker, out))
                    require((-argument, attacker + size))

    def forget(self) -> None:
        self.latest: set[int] | None = None
        self.seen: set[int] = set()
        self.has_stalled = False

    def marked(self, variables: Collection[int]) -> NDArray[np.bool_]:
        """`[2, arguments]`: which arguments the variables call in, and which out."""
        marks = np.zeros(2 * self.size + 1, dtype=np.bool_)
        marks[np.fromiter(variables, np.intp, len(variables))] = True
        return marks[1:].reshape(2, -1)

    def switch_for(self, clauses: Iterable[Iterable[int]]) -> int:
        """A variable that puts the clauses in force wherever it is assumed."""
        self.switches += 1
        switch = 2 * self.size + self.switches
        for clause in clauses:
            time_left(self._deadline)
            self.require([-switch, *clause])
        return switch

    def stable_switch(self) -> int:
        """A stable labelling leaves nothing undecided."""
        return self.switch_for((argument, argument + self.size) for argument in self.arguments)

    def prefer(self, literals: Iterable[int]) -> None:
        self._solver.set_phases(list(literals))

    def find(self, assumed: Iterable[int] = ()) -> set[int] | None:
        """The true variables of a labelling in which all the literals hold, if there is one."""
        assumptions = list(assumed)
        self.allowance -= 1
        found = self._solve(assumptions, briefly=True)
        while found is None:
            found = self._solve(assumptions, briefly=False)
        if not found:
            return None
        self.latest = {each for each in self._solver.get_model()[: 2 * self.size] if each > 0}
        self.seen |= self.latest
        return self.latest

    def find_any(self, wanted: Collection[int], assumed: Iterable[int] = ()) -> set[int] | None:
        """As `find`, with at least one of the wanted literals true."""
        if len(wanted) == 1:
            return self.find([*assumed, *wanted])
        switch = self.switch_for([wanted])
        try:
            return self.find([switch, *assumed])
        finally:
            self.require([-switch])

    def _solve(self, assumptions: list[int], briefly: bool) -> bool | None:
        solver, seconds = self._solver, time_left(self._deadline)
        if self.allowance <= 0:
            self.has_stalled = True
            raise StalledError
        solver.prop_budget(-1)  # Lifts both budgets.
        if self.allowance < inf:
            solver.conf_budget(self.allowance)
        found: bool | None
        if briefly:
            solver.prop_budget(self._glance)
            # Without `expect_interrupt`, PySAT turns Ctrl-C into an error of its own.
            found = solver.solve_limited(assumptions, expect_interrupt=True)
        else:
            found = self._solve_aside(assumptions, seconds)
        before, self._conflicts = self._conflicts, solver.accum_stats()["conflicts"]
        self.allowance -= self._conflicts - before
        return found

    def _solve_aside(self, assumptions: list[int], seconds: float) -> bool | None:
        """Search on another thread, so that this one hears the clock and Ctrl-C."""
        from concurrent.futures import ThreadPoolExecutor, wait

        with ThreadPoolExecutor(1) as pool:
            try:
                call = pool.submit(self._solver.solve_limited, assumptions, expect_interrupt=True)
                wait([call], min(seconds, TIMEOUT_MAX))
            finally:
                self._solver.interrupt()
        self._solver.clear_interrupt()
        found: bool | None = call.result()
        return found
