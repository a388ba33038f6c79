"""The output of `gnnx solve` for an ICCMA harness: answers on stdout, and caveats on stderr."""

import json
import re
import sys
from collections.abc import Iterable, Sequence

from gnnx.solver import Count, Decision, Extension, Extensions

UNKNOWN = "UNKNOWN"
BY_RULE = " The network did not get to it, so a simple rule predicts it."
# These would split a name in two, or end the list that holds it.
PUNCTUATION = re.compile(r'[ ,\[\]{}"]')


def introduction(listed: Iterable[str] | None, as_json: bool) -> str:
    """A list of tasks or formats, or else the solver's name, version and authors."""
    if listed is not None:
        return json.dumps(list(listed)) if as_json else f"[{','.join(listed)}]"
    from importlib.metadata import distribution, distributions

    # An installation has either the workspace's members or the bundled wheel.
    installed = next(iter(distributions(name="gnnx-solver")), None) or distribution("gnnx")
    about = {"name": "gnnx", "version": installed.version, "authors": "The gnnx maintainers"}
    return json.dumps(about) if as_json else "{name} {version}\n{authors}".format_map(about)


def write(
    result: Decision | Extension | Extensions | Count,
    task: str,
    mode: str,
    older: bool,
    witness: bool,
) -> bool:
    """Print in the form of 2023, or in the older one. False if there is no whole answer."""
    match result:
        case Extensions():
            return _write_all(result, older)
        case Decision(accepted=bool(accepted)):
            print("YES" if accepted else "NO")
            if result.witness is not None:
                print(_extension(result.witness, older))
            elif not result.proven:
                cause = "time ran out" if mode == "auto" else f"{mode} mode does not search"
                source = "" if mode == "grounded" else estimate(result) or BY_RULE
                _warn(f"This answer is predicted, not proven: {cause}.{source}")
            elif witness and mode in ("auto", "exact") and accepted == task.startswith("DC"):
                _warn("This answer is proven, but time ran out before its witness was complete.")
        case Extension(proven=True):
            print("NO" if result.members is None else _extension(result.members, older))
        case Count(proven=True):
            print(result.count)
        case _:
            print(UNKNOWN)
            _warn("Time ran out before a proof. Try a longer --timeout.")
            return False
    return True


def estimate(decision: Decision) -> str:
    """A further sentence, if the network made the prediction."""
    if decision.probability is None:
        return ""
    return f" The network puts acceptance at {percent(decision.probability)}."


def percent(probability: float) -> str:
    """No prediction is shown as certain."""
    return f"{min(max(probability, 0.001), 0.999):.1%}"


def spelt(names: Sequence[str]) -> Sequence[str]:
    """Names as they are, except that one which could be misread becomes a JSON string."""
    if _is_plain("".join(names)):
        return names
    return [
        name if _is_plain(name) else json.dumps(name, ensure_ascii=not name.isprintable())
        for name in names
    ]


def _is_plain(text: str) -> bool:
    return text.isprintable() and not PUNCTUATION.search(text)


def _extension(members: Sequence[str], older: bool) -> str:
    return f"[{','.join(spelt(members))}]" if older else " ".join(["w", *spelt(members)])


def _write_all(extensions: Extensions, older: bool) -> bool:
    count = 0
    try:
        for count, members in enumerate(extensions, start=1):
            text = _extension(members, older)
            sys.stdout.write(f"{'[' if count == 1 else ','}{text}" if older else f"{text}\n")
    except TimeoutError:
        # The list stays open, so that nothing can take it for the whole.
        print(f"\n{UNKNOWN}" if older and count else UNKNOWN)
        _warn(f"Time ran out after {count:,} of the extensions. There may be more.")
        return False
    if older:
        print("]" if count else "[]")
    elif not count:
        print("NO")
    return True


def _warn(message: str) -> None:
    print(message, file=sys.stderr)
