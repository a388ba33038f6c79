import gzip
import subprocess
import sys
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gnnx.argumentation import Framework, FrameworkError, files, read_framework, write_framework

CLEAN = {
    "apx": "arg(1).\narg(2).\narg(3).\natt(1,2).\natt(2,2).\n",
    "tgf": "1\n2\n3\n#\n1 2\n2 2\n",
    "af": "p af 3\n1 2\n2 2\n",
}
EXPECTED = (("1", "2", "3"), [[0, 1], [1, 1]])


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("größe 1")

    def read(extension, content):
        path = folder / f"f.{extension}"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        framework = read_framework(path)
        return framework.names, framework.attacks.tolist()

    return read


@pytest.mark.parametrize("extension", CLEAN)
@pytest.mark.parametrize(
    "saved",
    [
        str,
        str.strip,
        str.upper,
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: "\n" + text.replace("\n", " \t\n\n  "),
        lambda text: text.replace(" ", "\t"),
        lambda text: text.replace(" ", "\xa0"),
        lambda text: text + text.splitlines()[-1],
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(read, extension, saved):
    assert read(extension, saved(CLEAN[extension])) == EXPECTED


@pytest.mark.parametrize("extension", CLEAN)
def test_gzip_and_upper_case_extensions(read, extension):
    assert read(f"{extension}.gz".upper(), gzip.compress(CLEAN[extension].encode())) == EXPECTED


@pytest.mark.parametrize(
    ("extension", "text"),
    [
        ("apx", "att(1,2). att( 2 , 2 ) . arg(1).arg (2). arg(\n3\n)."),
        ("apx", '% att(3,1).\narg("1"). // x\narg(\'2\'). # y\narg(3). att(1,"2"). att(2,2). %'),
        ("apx", "%*\natt(3,1).\n*% /* att(3,2).\natt(3,3). */" + CLEAN["apx"]),
        ("apx", "%***** a banner *****\n" + CLEAN["apx"]),
        ("tgf", "1 the first\n2 another\n3\n#\n1 2 rebuts it\n2 2\n"),
        ("af", "# before\np af 3 # three\n# 3 1\n1 2 # 7 7\n2 2\n#"),
        ("i23", CLEAN["af"]),
    ],
)
def test_comments_labels_quotes_and_free_order(read, extension, text):
    assert read(extension, text) == EXPECTED


def test_a_quoted_name_may_hold_what_is_syntax_elsewhere(read):
    assert read("apx", 'arg("a, (b). 5%").')[0] == ("a, (b). 5%",)


@pytest.mark.parametrize(
    ("extension", "text", "names"),
    [
        ("apx", "", ()),
        ("tgf", "", ()),
        ("tgf", "#\n", ()),
        ("af", "p af 0\n", ()),
        ("apx", "arg(a).", ("a",)),
        ("tgf", "a\n#\n", ("a",)),
        ("tgf", "a\nb\n", ("a", "b")),
        ("af", "p af 2\n\n", ("1", "2")),
    ],
)
def test_frameworks_without_arguments_or_attacks_are_valid(read, extension, text, names):
    assert read(extension, text) == (names, [])


@pytest.mark.parametrize(
    ("extension", "content", "message"),
    [
        ("apx", "arg(a).\n\narg(b)\n", r"line 3: expected arg\(NAME\).*got 'arg\(b\)'"),
        ("apx", "arg(a).\natt(a).", "line 2: expected"),
        ("apx", "arg(a).\nsupport(a,a).", "line 2: expected"),
        ("apx", "arg(a).\n/* open\natt(a,a).", "line 2: expected"),
        ("apx", "arg(a).\natt(a,a).\n\natt(a,B).", "line 4: the argument 'B' is not declared"),
        ("apx", b"arg(a).\narg(\xe9).", "line 2: not UTF-8"),
        ("apx", "p af 1\n", "line 1: expected arg"),
        ("apx", "arg(a).\n/ att(a,a).", "line 2: expected"),
        ("apx", 'arg(a).\n#include "attacks.apx".', "line 2: expected"),
        ("tgf", "a\n#\na b\n", "line 3: the argument 'b' is not declared"),
        ("tgf", "a\n#\na\n", "line 3: expected an attacker and its target"),
        ("tgf", "a\nb\na b\n", "line 3: expected a line with only '#'"),
        ("tgf", "# a comment\na\n#\n", "line 1: expected a line with only '#'"),
        ("tgf", "my a\nmy b\n#\n", "line 2: 'my' is declared twice"),
        ("tgf", "arg(a).\natt(a,a).\n", "line 1: this is an apx fact"),
        ("tgf", "a\nb\n".encode("utf-16-le"), "line 1: .*UTF-8"),
        ("af", "", "line 1: expected the header"),
        ("af", "p aba 3\n", "line 1: expected the header"),
        ("af", "p af 2\n1 2\n# 9 9\n1 3\n", "line 4: argument 3 is out of range"),
        ("af", "p af 2\n0 1\n", "line 2: argument 0 is out of range"),
        ("af", "p af 2\n1\n2\n", "line 2: expected two"),
        ("af", "p af 2\n1 2 1\n", "line 2: expected two"),
        ("af", "p af 2\n1 -2\n", "line 2: expected two"),
        ("af", "p af 2\n1 18446744073709551617\n", "line 2: expected two"),
        ("af", "p af 99999999999\n", "line 1: .*the limit is"),
        ("af.gz", b"p af 1\n", "Not a gzipped file"),
        ("af.gz", gzip.compress(b"p af 1\n", mtime=0)[:-6], "ended before"),
        ("txt", "p af 1\n", "expected a name ending in"),
    ],
)
def test_bad_input_names_the_file_the_line_and_the_cause(read, extension, content, message):
    with pytest.raises(FrameworkError, match=rf"f\.{extension}\b.*{message}"):
        read(extension, content)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(FrameworkError, match=r"absent\.apx: No such file"):
        read_framework(tmp_path / "absent.apx")


def test_a_gzip_bomb_is_refused(read, monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES", 1000)
    with pytest.raises(FrameworkError, match="larger than the limit"):
        read("apx.gz", gzip.compress(b" " * 1001))


@pytest.mark.parametrize("extension", ["apx", "tgf", "af", "apx.gz"])
@given(
    st.lists(st.text("ab1 ,.()%#'\"é\n\r\0\ufeff\xa0", max_size=3), unique=True, max_size=4),
    st.data(),
)
def test_what_is_written_reads_back_or_is_refused(tmp_path_factory, extension, names, data):
    position = st.integers(0, max(len(names) - 1, 0))
    attacks = data.draw(st.lists(st.tuples(position, position), max_size=6 * bool(names)))
    framework, path = Framework.of(names, attacks), tmp_path_factory.mktemp("f") / f"f.{extension}"
    try:
        write_framework(framework, path)
    except FrameworkError:
        assert not all(name.isalnum() for name in names)
        assert not list(path.parent.iterdir())
        return
    again = read_framework(path)
    assert (again.size, again.attacks.tolist()) == (len(names), framework.attacks.tolist())
    assert extension == "af" or list(again.names) == names


@pytest.mark.parametrize("extension", CLEAN)
@settings(max_examples=200)
@given(
    st.integers(0, 50), st.integers(0, 3), st.text("argt(),.%#*/\"' \n\x0c\x1c012-p٣", max_size=4)
)
def test_a_damaged_file_gives_a_sound_framework_or_an_error(read, extension, at, cut, added):
    text = CLEAN[extension]
    with suppress(FrameworkError):
        names, attacks = read(extension, text[:at] + added + text[at + cut :])
        assert len(set(names)) == len(names)
        assert all(0 <= end < len(names) for attack in attacks for end in attack)


@given(st.data())
def test_any_framework_reads_right_in_any_layout(read, data):
    names = data.draw(st.lists(st.text("ab1_-é", min_size=1), min_size=1, max_size=4, unique=True))
    attacks = data.draw(st.lists(st.tuples(*[st.sampled_from(names)] * 2), max_size=5))
    random = data.draw(st.randoms(use_true_random=False))

    def laid_out(rows, gaps, ends):
        return "".join(random.choice(gaps).join(row) + random.choice(ends) for row in rows)

    def spelled(name):
        return random.choice(["{}", '"{}"', "'{}'"]).format(name)

    facts = [["arg", "(", spelled(name), ")", "."] for name in names]
    facts += [["att", "(", spelled(a), ",", spelled(b), ")", "."] for a, b in attacks]
    random.shuffle(facts)
    comments = ["% arg(z).\n", "// arg(z).\r", "%*\narg(z).*%", "/* arg(z). */"]
    gaps, ends = [" ", "\t", "  "], ["\n", "\r\n", " \n\n\t"]
    numbers = {name: str(number) for number, name in enumerate(names, 1)}
    numbered = [["p", "af", str(len(names))], *([numbers[a], numbers[b]] for a, b in attacks)]
    texts = {
        "apx": laid_out(facts, ["", *gaps, *ends], ["", *ends, *comments]),
        "tgf": laid_out([[name] for name in names], gaps, [*ends, " its label\n"])
        + laid_out([["#"]], gaps, ends)
        + laid_out(attacks, gaps, [*ends, " a label\n"]),
        "af": laid_out(numbered, gaps, [*ends, " # 1 1\n"]),
    }
    for extension, text in texts.items():
        found, pairs = read(extension, text)
        found = names if extension == "af" and len(found) == len(names) else found
        assert sorted(found) == sorted(names)
        assert {(found[a], found[b]) for a, b in pairs} == set(attacks)


def test_the_package_imports_nothing_heavy():
    code = "import sys, gnnx.argumentation; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert {"torch", "numba", "scipy", "pysat", "gnnx.core"}.isdisjoint(loaded.stdout.split())
