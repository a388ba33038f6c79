from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components

from gnnx.argumentation import IN, TASKS, acceptance, grounded_labelling
from gnnx.core.errors import InputError
from gnnx.datasets import load_dataset
from gnnx.datasets.frameworks import kwt, mixture, named, parallel, pbbg, store
from gnnx.datasets.frameworks.families import FAMILIES
from gnnx.datasets.frameworks.labelled import unpack
from gnnx.datasets.frameworks.shapes import is_connected, shape_key

# The original generators at 25 arguments: count in 1,000, mean attacks, DS-PR and DC-PR shares.
ORIGINALS = {
    "erdos-renyi": (214, 113, 0.14, 0.16),
    "barabasi-albert": (239, 28, 0.60, 0.71),
    "watts-strogatz": (205, 152, 0.08, 0.09),
    "afgen": (67, 58, 0.23, 0.62),
    "grounded": (76, 26, 0.53, 0.53),
    "scc": (12, 204, 0.04, 0.08),
    "stable": (187, 86, 0.27, 0.31),
}


def matrix_of(framework):
    matrix = np.zeros((framework.size, framework.size), dtype=bool)
    matrix[tuple(framework.attacks.T)] = True
    return matrix


def keys_of(data):
    return [shape_key(matrix_of(unpack(data, i).framework)) for i in range(len(data))]


@pytest.mark.parametrize("family", FAMILIES)
def test_each_family_has_the_statistics_of_the_original(family):
    data = named.pbbg_validation(25, 3000).data
    part = data.select(np.flatnonzero(np.array(data.families) == family))
    count, attacks, sceptical, credulous = ORIGINALS[family]
    assert len(part) / 3 == pytest.approx(count, abs=3 * count**0.5)
    # Stable's description leaves room, and ours has about a sixth more attacks.
    slack = {"stable": 0.2, "scc": 0.3}.get(family, 0.07)
    assert len(part.attacks) / len(part) == pytest.approx(attacks, rel=slack)
    assert part.accepted["DS-PR"].mean() == pytest.approx(sceptical, abs=0.04)
    assert part.accepted["DC-PR"].mean() == pytest.approx(credulous, abs=0.04)


@pytest.mark.parametrize(
    ("sceptical", "credulous", "attacks"),
    [
        (60, 15, 7838),
        (60, 60, 8931),
        (75, 15, 6967),
        (75, 60, 6367),
        (90, 15, 5727),
        (90, 60, 3541),
    ],
)
def test_kwt_has_the_attacks_of_the_original(sceptical, credulous, attacks):
    rng = np.random.default_rng(0)
    settings = [each for each in kwt.GRID if each[:2] == (sceptical, credulous)]
    counts = [kwt.kwt(rng, settings[i]).sum() for i in rng.permutation(len(settings))[:40]]
    assert len(kwt.GRID) == 1536
    assert np.mean(counts) == pytest.approx(attacks, rel=0.03)


def test_kwt_has_sceptical_arguments_that_are_not_grounded():
    data, planned = named.kwt(40).data, []
    for instance in (unpack(data, i) for i in range(len(data))):
        sceptical, credulous = map(int, instance.family.split("-")[1:])
        planned.append(instance.answers["DS-PR"].sum() == sceptical)
        if sceptical == 60 or credulous == 15:
            assert IN not in grounded_labelling(instance.framework)
    assert np.mean(planned) > 0.75


@given(st.sampled_from(list(FAMILIES)), st.integers(4, 30), st.integers(0, 2**32))
def test_shapes_ignore_the_order_of_arguments_and_notice_a_turned_attack(family, size, seed):
    rng = np.random.default_rng(seed)
    attacks, order = FAMILIES[family](rng, size), rng.permutation(size)
    assert shape_key(attacks) == shape_key(attacks[order][:, order])
    assert is_connected(attacks) == (connected_components(attacks)[0] == 1)
    chain = np.eye(size, k=1, dtype=bool)
    turned = chain.copy()
    turned[:2, :2] = chain[:2, :2].T
    assert shape_key(chain) != shape_key(turned)


def test_the_splits_share_no_shape_even_where_shapes_are_few(monkeypatch):
    val = pbbg.Recipe("few-val", 60, (5, 5))
    test = pbbg.Recipe("few-test", 60, (5, 5), apart_from=(val,))
    train = pbbg.Recipe("few-train", 200, (4, 5), apart_from=(val, test))
    for name, recipe in {"VAL": val, "TEST": test, "TRAIN": train}.items():
        monkeypatch.setattr(named, name, recipe)
    dataset = load_dataset("pbbg")
    (split,) = dataset.splits
    assert len(set(keys_of(dataset.data))) == len(dataset.data) == 320
    assert dataset.data.select(split.validation).digest == named.pbbg_val().data.digest
    assert (len(split.train), len(split.test)) == (200, 60)


def test_training_sizes_vary_except_in_three_families():
    sizes = {family: set() for family in FAMILIES}
    for instance in pbbg.draw(replace(pbbg.TRAIN, count=600, apart_from=())):
        sizes[instance.family].add(instance.framework.size)
    assert {family for family, seen in sizes.items() if seen == {25}} == set(pbbg.ALWAYS_LARGEST)
    assert set().union(*sizes.values()) == set(range(5, 26))


@pytest.mark.parametrize("generated", [named.pbbg_scale, named.kwt])
def test_a_sample_is_the_start_of_the_set(generated):
    assert generated(3).data.digest == generated(12).data.select(np.arange(3)).digest


def test_worker_processes_draw_the_same_set(monkeypatch):
    recipe = pbbg.Recipe("any", 200, (5, 9))
    alone = [each.framework.attacks.tolist() for each in pbbg.draw(recipe)]
    monkeypatch.setattr(parallel, "PATIENCE", 0)
    assert [each.framework.attacks.tolist() for each in pbbg.draw(recipe)] == alone


def test_asking_for_more_shapes_than_exist_ends_with_a_message():
    with pytest.raises(InputError, match=r"Only \d+ different"):
        pbbg.draw(pbbg.Recipe("few", 500, (4, 4), families=("barabasi-albert",)))


def test_a_set_comes_back_from_the_cache_with_its_labels_in_place(monkeypatch, tmp_path):
    monkeypatch.setenv("GNNX_CACHE", str(tmp_path))
    made = named.pbbg_validation(12, 30).data
    monkeypatch.setattr(named, "draw", None)
    read = named.pbbg_validation(12, 30).data
    assert (read.digest, read.names, read.families) == (made.digest, made.names, made.families)
    for instance in (unpack(read, i) for i in range(len(read))):
        again = acceptance(instance.framework)
        assert all((again[task] == instance.answers[task]).all() for task in TASKS)

    store.keep("by-column", replace(made, attacks=np.asfortranarray(made.attacks)))
    assert store.recall("by-column").digest == made.digest


def test_a_damaged_cache_is_made_again_and_a_newer_one_refused(monkeypatch, tmp_path):
    monkeypatch.setenv("GNNX_CACHE", str(tmp_path))
    digest = named.pbbg_validation(8, 5).data.digest
    (file,) = tmp_path.rglob("*.safetensors")
    file.write_bytes(file.read_bytes()[:-9])
    assert named.pbbg_validation(8, 5).data.digest == digest
    monkeypatch.setattr(store, "FORMAT_VERSION", 0)
    with pytest.raises(InputError, match="cache format 1"):
        named.pbbg_validation(8, 5)


def test_af_mix_holds_distinct_undecided_components_and_validates_beyond_them(monkeypatch):
    parts = {"train": (mixture.TRAINING, 400), "validation": (mixture.BEYOND[:3], 10)}
    monkeypatch.setattr(mixture, "PARTS", parts | {"test": (mixture.BEYOND[:3], 10)})
    monkeypatch.setattr(mixture, "BLOCK", 10)
    dataset = named.af_mix()
    data, (split,) = dataset.data, dataset.splits
    families = np.array(data.families)
    assert len(set(families[split.train])) > 14
    assert set(families[split.train]).isdisjoint(families[split.validation])
    assert len(split.test)
    assert not data.accepted["DS-GR"].any()
    shapes = set()
    for position in range(len(data)):
        framework = unpack(data, position).framework
        attacks = np.zeros((framework.size,) * 2, dtype=bool)
        attacks[*framework.attacks.T] = True
        assert is_connected(attacks)
        shapes.add(shape_key(attacks))
    assert len(shapes) == len(data)
    for share in mixture.BEYOND:
        known = [each.largest for each in mixture.TRAINING if each.family is share.family]
        assert share.smallest >= max(known, default=0)
