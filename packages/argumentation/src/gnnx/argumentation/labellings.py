"""The complete labellings of a framework, held by one incremental SAT solver."""

from collections.abc import Collection, Iterable, Sequence
from time import monotonic

from pysat.solvers import Minisat22

# The solver returns after this many propagations, so that the clock and Ctrl-C are heard inside
# a hard call. MiniSat checks its budget at every decision, where Glucose waits for a restart.
PROPAGATIONS = 500_000


class Labellings:
    """Variable `a`, counted from 1, says that argument a is in; `a + size` says that it is out.

    Any method raises `TimeoutError` once `time.monotonic()` has passed the deadline.
    """

    def __init__(self, attackers: Sequence[Sequence[int]], deadline: float) -> None:
        """attackers: Each argument's attackers, as variables."""
        self.size = size = len(attackers)
        self.arguments = range(1, size + 1)
        self.attackers = attackers
        self._deadline = deadline
        self._solver = Minisat22()
        self._last_variable = 2 * size
        self.require = require = self._solver.add_clause
        for argument, against in enumerate(attackers, start=1):
            self._check_clock()
            out = argument + size
            require((-argument, -out))
            require([-out, *against])
            require([argument, *[-attacker - size for attacker in against]])
            for attacker in against:
                require((-attacker, out))
                require((-argument, attacker + size))

    def switch_for(self, clauses: Iterable[Iterable[int]]) -> int:
        """A variable that puts the clauses in force wherever it is assumed."""
        self._last_variable += 1
        for clause in clauses:
            self.require([-self._last_variable, *clause])
        return self._last_variable

    def prefer(self, literals: Iterable[int]) -> None:
        self._solver.set_phases(list(literals))

    def find(self, assumed: Iterable[int] = ()) -> set[int] | None:
        """The true variables of a labelling in which all the literals hold, if there is one."""
        assumptions = list(assumed)
        found = None
        while found is None:
            self._check_clock()
            self._solver.prop_budget(PROPAGATIONS)
            # Without `expect_interrupt`, PySAT turns Ctrl-C into an error of its own.
            found = self._solver.solve_limited(assumptions, expect_interrupt=True)
        if not found:
            return None
        return {literal for literal in self._solver.get_model()[: 2 * self.size] if literal > 0}

    def find_any(self, wanted: Collection[int], assumed: Iterable[int] = ()) -> set[int] | None:
        """As `find`, with at least one of the wanted variables true."""
        switch = self.switch_for([wanted])
        found = self.find([switch, *assumed])
        self.require([-switch])
        return found

    def _check_clock(self) -> None:
        if monotonic() >= self._deadline:
            raise TimeoutError
