from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pickwell.experiments.assignment import Assigner
from pickwell.experiments.design import paper_design
from tests.experiments.designs import alike, started

UNITS = [f"unit-{number}" for number in range(20_000)]


def assigner(design=None, secret=b"secret", **changes):
    return Assigner(started(design or paper_design("paper"), **changes), secret)


def shares_of(values):
    counts = Counter(values)
    return {value: count / counts.total() for value, count in counts.items()}


def test_units_fall_into_arms_by_weight_and_c_is_uniform_on_1_to_4():
    shares = shares_of((arm.name, c) for arm, c in map(assigner().assign, UNITS))
    expected = {("control", 0): 0.25, ("ensemble", 0): 0.25} | {("hybrid", c): 0.125 for c in (1, 2, 3, 4)}
    assert shares == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("other", [{"id": "ffffffff"}, {"secret": b"another site"}])
def test_arms_are_independent_between_experiments_and_sites(other):
    first, second = assigner(alike(1, 1)), assigner(alike(1, 1), **other)
    shares = shares_of(first.assign(unit).arm.name + second.assign(unit).arm.name for unit in UNITS)
    assert shares == pytest.approx(dict.fromkeys(["aa", "ab", "ba", "bb"], 0.25), abs=0.01)


def test_lowering_coverage_to_a_fifth_moves_nobody_and_keeps_the_weights():
    whole, fifth = assigner(), assigner(coverage=0.2)
    kept = [unit for unit in UNITS if fifth.assign(unit)]
    assert len(kept) / len(UNITS) == pytest.approx(0.2, abs=0.01)
    assert all(fifth.assign(unit) == whole.assign(unit) for unit in kept)
    expected = {"control": 0.25, "ensemble": 0.25, "hybrid": 0.5}
    assert shares_of(fifth.assign(unit).arm.name for unit in kept) == pytest.approx(expected, abs=0.025)


def test_a_list_id_holds_only_for_its_own_unit_and_experiment():
    list_id = assigner().new_list_id("ann")
    assert assigner().was_served(list_id, "ann")
    assert not assigner().was_served(list_id, "bob")
    assert not assigner(id="ffffffff").was_served(list_id, "ann")
    assert list_id != assigner().new_list_id("ann")
    for place in range(len(list_id)):
        assert not assigner().was_served(f"{list_id[:place]}z{list_id[place + 1 :]}", "ann")


@given(st.text())
def test_an_invented_list_id_never_holds(text):
    assert not assigner().was_served("0123abcd" + text, "ann")
