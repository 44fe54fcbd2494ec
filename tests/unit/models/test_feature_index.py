import pickle

import numpy as np
import pytest

from streamnb.models.feature_index import FeatureIndex


def create_index(names):
    index = FeatureIndex()
    index.add_features(index.find_columns(names))
    return index


@pytest.mark.parametrize(
    "names",
    [[], [7, 0], [7.0, True, np.int64(0)], [7.5, "7", (7,), None, 1], [-1, -2, 8, 2**61 + 6, 10**30]],
    ids=["empty", "integers", "equal to integers", "other types", "out of range"],
)
def test_array_index_finds_the_same_columns_as_a_dict(names):
    expected = {0: 0, 1: 1, 7: 2}
    index = create_index(np.array(list(expected)))
    before = pickle.dumps(index)
    lookup = index.find_columns(names)
    assert lookup.columns.tolist() == [expected.get(name, -1) for name in names]
    assert lookup.unknown_names == [name for name in names if name not in expected]
    assert pickle.dumps(index) == before


def test_lookup_is_reused_until_the_index_changes():
    index = create_index(["a", "b"])
    lookup = index.find_columns(["b", "c", "d"])
    assert index.refresh_lookup(lookup) is lookup
    index.add_features(index.find_columns(["c"]))
    assert index.refresh_lookup(lookup).columns.tolist() == [1, 2, -1]
    assert lookup.columns.tolist() == [1, -1, -1]


def test_lookup_from_another_index_is_repeated():
    lookup = create_index(["a", "b"]).find_columns(["a"])
    assert create_index(["b", "a"]).refresh_lookup(lookup).columns.tolist() == [1]


def test_lookup_of_all_names_reflects_order_and_compaction():
    index = create_index(["a", "b", "c"])
    assert index.find_columns(["c", "b", "a"]).columns.tolist() == [2, 1, 0]
    index.remove_features(["a"])
    assert index.find_columns(["b", "c"]).columns.tolist() == [1, 2]
    index.compact_columns()
    assert index.find_columns(["b", "c"]).columns.tolist() == [0, 1]


def test_list_of_names_can_be_removed_from_an_array_index():
    index = create_index(np.array([3, 5]))
    index.remove_features([3.0])
    assert index.get_items()[0] == [5]
