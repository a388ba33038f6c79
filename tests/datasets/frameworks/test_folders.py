import io
import json
import tarfile

import numpy as np
import pytest

from gnnx.core.data import TASKS, UNKNOWN
from gnnx.core.errors import InputError
from gnnx.datasets import describe, load_dataset
from gnnx.datasets.frameworks import folder, named
from gnnx.datasets.frameworks.folder import load_frameworks
from gnnx.datasets.frameworks.writing import EXTENSIONS, generate, label_files

FLOATING = "arg(a). arg(b). arg(c). arg(d). att(a,b). att(b,a). att(a,c). att(b,c). att(c,d)."


@pytest.fixture
def mine(tmp_path, monkeypatch):
    monkeypatch.setenv("GNNX_CACHE", str(tmp_path / "cache"))

    def write(files):
        for name, text in files.items():
            (tmp_path / "mine" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "mine" / name).write_text(text, encoding="utf-8")
        return tmp_path / "mine"

    return write


def test_a_folder_is_read_recursively_and_labelled_exactly(mine):
    path = mine(
        {
            "f.apx": FLOATING,
            "empty.tgf": "",
            "road/g.v1.AF": "p af 2\n1 2\n",
            "README.md": "words",
            "._f.apx": "\0",
        }
    )
    dataset = load_dataset(path)
    data = dataset.data
    assert (dataset.name, set(data.accepted)) == ("mine", set(TASKS))
    assert dataset.notes == ("Frameworks without arguments are kept (1, such as empty).",)
    assert (data.names, data.families) == (("empty", "f", "road/g.v1"), ("mine", "mine", "road"))
    assert data.accepted["DS-PR"].tolist() == [0, 0, 0, 1, 1, 0]
    figures = describe(dataset)
    assert [figures[key] for key in ("graphs", "nodes", "edges", "classes")] == [3, 6, 6, 2]
    assert load_dataset(path / "f.apx").data.accepted["DC-PR"].tolist() == [1, 1, 0, 1]


@pytest.mark.parametrize(
    "text", ['{"DS-PR": ["1"], "DC-PR": null}', '\ufeff{\r\n"ds-pr": [1, 1], "source": "me"}']
)
def test_a_labels_file_is_believed_and_its_gaps_are_solved(mine, text):
    data = load_frameworks(mine({"f.af": "p af 2\n1 2\n2 1", "f.LABELS.json": text})).data
    assert (data.accepted["DS-PR"].tolist(), data.accepted["DC-PR"].tolist()) == ([1, 0], [1, 1])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"DS-PR": ["z"]}', "DS-PR lists 'z'"),
        ('{"DS-PR": "a"}', "must be a list"),
        ('{"DS-PR": [true]}', "must be a list"),
        ('{"DS-PR": [], "ds-pr": []}', "comes twice"),
        ('{"DS_PR": []}', "Did you mean 'DS-PR'"),
        ('{\n"DS-PR": [,]}', "line 2: not JSON"),
        ("[]", "expected an object"),
        ("[" * 100_000, "recursion"),
        ('{"format_version": 2}', "labels format 2"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_labels_file_is_named(mine, text, message):
    with pytest.raises(InputError, match=rf"f\.labels\.json.*{message}"):
        load_frameworks(mine({"f.apx": FLOATING, "f.labels.json": text}))


def test_a_bad_framework_is_an_input_error(mine):
    with pytest.raises(InputError, match=r"g\.af, line 2: argument 5"):
        load_frameworks(mine({"f.apx": FLOATING, "g.af": "p af 1\n1 5"}))


def test_one_framework_in_two_formats_counts_once(mine):
    path = mine({"f.apx": "arg(a). arg(b). att(a,b).", "f.tgf": "b\na\n#\na b"})
    assert load_frameworks(path).data.names == ("f",)
    with pytest.raises(InputError, match="hold different frameworks"):
        load_frameworks(mine({"f.tgf": "b\na\n#\nb a"}))


def test_a_time_out_is_kept_counted_and_not_guessed(mine):
    dataset = load_frameworks(mine({"f.apx": FLOATING, "g.af": "p af 1"}), ["DS-PR"], timeout=0)
    assert dataset.data.accepted["DS-PR"].tolist() == [UNKNOWN] * 4 + [1]
    assert dataset.notes == ("1 of 2 frameworks are unsolved for DS-PR: f.",)


def test_answers_are_cached_until_a_file_changes(mine, monkeypatch):
    path = mine({"f.af": "p af 2\n1 2"})
    first = load_frameworks(path).data.digest
    with monkeypatch.context() as patch:
        patch.setattr(folder, "label", None)
        assert load_frameworks(path).data.digest == first
    assert load_frameworks(mine({"f.af": "p af 2\n2 1"})).data.accepted["DS-PR"].tolist() == [0, 1]


def test_labelling_adds_what_is_missing_and_changes_nothing(mine):
    given = {"DS-PR": ["a"], "source": "me"}
    path = mine({"f.apx": FLOATING, "f.labels.json": json.dumps(given)})
    assert label_files(path, ["DS-PR", "DC-PR"], timeout=0).unsolved == {"f": ["DC-PR"]}
    assert label_files(path, ["DS-PR", "DC-PR"]).written == 1
    written = json.loads((path / "f.labels.json").read_text())
    assert written.pop("framework_hash")
    assert written == {"format_version": 1, **given, "DC-PR": ["a", "b", "d"]}
    assert label_files(path, ["DS-PR", "DC-PR"]).written == 0


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_generated_files_carry_the_labels_that_solving_them_gives(tmp_path, extension):
    figures = generate("pbbg", tmp_path, 12, (6, 12), 3, extension)
    labelled = load_frameworks(tmp_path, tasks=()).data
    for labels in tmp_path.rglob("*.labels.json"):
        labels.unlink()
    assert load_frameworks(tmp_path).data.digest == labelled.digest
    assert (len(labelled), len(labelled.attacks)) == (12, figures["edges"])
    with pytest.raises(InputError, match="already holds files"):
        generate("pbbg", tmp_path, 1)


def archive(path, members):
    path.parent.mkdir(exist_ok=True)
    with tarfile.open(path, "w:gz") as tar:
        for name, text in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(text)
            tar.addfile(member, io.BytesIO(text.encode()))


def test_iccma17_says_plainly_when_it_is_absent(mine, tmp_path):
    with pytest.raises(InputError, match=r"(?s)ICCMA 2017 set is absent.*by hand"):
        named.iccma17()
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_iccma17_is_fetched_into_domains_and_no_member_escapes(mine, tmp_path, monkeypatch):
    members = {"A/1/BA_1.apx": FLOATING, "A/1/BA_1.tgf": "x", "../../../out.apx": "arg(a)."}
    archive(tmp_path / "mirror" / "A.tar.gz", members)
    monkeypatch.setenv("GNNX_MIRROR", (tmp_path / "mirror").as_uri())
    assert load_dataset("iccma17").data.names == ("barabasi_albert/BA_1", "other/out")
    assert list(tmp_path.parent.rglob("out.apx*")) == [tmp_path / "cache/iccma17/other/out.apx.gz"]


def test_iccma17_is_found_under_gnnx_data(mine, monkeypatch):
    monkeypatch.setenv("GNNX_DATA", str(mine({"sets/ICCMA17/f.apx": FLOATING})))
    assert load_dataset("iccma17").data.accepted["DS-PR"].tolist() == [0, 0, 0, 1]


def test_labels_of_a_framework_that_was_since_edited_are_refused(mine):
    label_files(mine({"f.apx": "arg(a). arg(b). att(a,b)."}))
    reordered = load_frameworks(mine({"f.apx": "att(a,b). arg(b). arg(a)."}))
    assert reordered.data.accepted["DS-PR"].tolist() == [0, 1]
    with pytest.raises(InputError, match="before this one was changed"):
        load_frameworks(mine({"f.apx": "arg(a). arg(b). att(b,a)."}))


def test_labels_are_read_by_the_names_of_whichever_twin_they_fit(mine):
    label_files(mine({"f.apx": "arg(a). arg(b). att(a,b)."}))
    assert load_frameworks(mine({"f.af": "p af 2\n1 2"})).data.accepted["DS-PR"].tolist() == [1, 0]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("f.tgf", "% my comment\na\n#\n"),
        ("f.tgf", "#nodes\na\n#\n"),
        ("f.tgf", "a,b\na\nb\n"),
        ("f.tgf", "a->b\na\nb\n"),
        ("f.apx", "arg(a;b)."),
        ("f.apx", "arg(1..3)."),
    ],
)
def test_a_slip_never_passes_for_another_framework(mine, name, text):
    with pytest.raises(InputError, match="line 1"):
        load_frameworks(mine({name: text}))


def test_new_kwt_frameworks_are_not_those_of_the_test_set(tmp_path):
    generate("kwt", tmp_path / "new", count=2)
    new, test = load_frameworks(tmp_path / "new").data, named.kwt(2).data
    assert set(np.diff(new.attack_offsets)).isdisjoint(np.diff(test.attack_offsets))
