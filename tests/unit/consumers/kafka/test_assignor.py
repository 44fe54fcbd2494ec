from types import SimpleNamespace

from streamnb_consumers.kafka.assignor import ShardAssignor, assign_sticky


def assign_topics(partition_counts, cached_shards):
    members = [
        SimpleNamespace(member_id=member_id, metadata=ShardAssignor("handoffs", shards.copy).metadata(partition_counts))
        for member_id, shards in cached_shards.items()
    ]
    cluster = SimpleNamespace(partitions_for_topic=lambda topic: set(range(partition_counts[topic])))
    return {
        member_id: set(assignment.partitions())
        for member_id, assignment in ShardAssignor("handoffs", list).assign(cluster, members).items()
    }


def test_assign_sticky_as_members_change_keeps_cached_shards_and_balance():
    three = assign_sticky(range(12), {"a": [], "b": [], "c": []})
    two = assign_sticky(range(12), {"c": three["c"], "a": three["a"]})
    five = assign_sticky(range(12), {"d": range(12), "e": [], "f": [], **two})

    assert all(set(three[member_id]) < set(two[member_id]) for member_id in two)
    assert all(set(five[member_id]) < set(two[member_id]) for member_id in two)
    for assignment in (three, two, five):
        assert sorted(shard for shards in assignment.values() for shard in shards) == list(range(12))
        assert max(map(len, assignment.values())) - min(map(len, assignment.values())) <= 1


def test_assign_sticky_with_more_members_than_partitions_prefers_the_cache():
    assert assign_sticky([0], {"a": [], "b": [0]}) == {"a": [], "b": [0]}


def test_assign_with_cached_shards_keeps_them_and_spreads_small_topics():
    assert assign_topics({"handoffs": 2, "labels": 1, "mail": 1}, {"a": [1], "b": [0]}) == {
        "a": {("handoffs", 1), ("labels", 0)},
        "b": {("handoffs", 0), ("mail", 0)},
    }
