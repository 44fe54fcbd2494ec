"""Assigns a group's partitions to its workers."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

from kafka.coordinator.assignors.abstract import AbstractPartitionAssignor
from kafka.protocol.consumer.metadata import ConsumerProtocolAssignment, ConsumerProtocolSubscription

from streamnb_consumers.kafka.formats import ASSIGNOR_NAME, decode_cached_shards, encode_cached_shards


class ShardAssignor(AbstractPartitionAssignor):  # type: ignore[misc]
    """Balances each topic, and leaves a shard with the worker that has it cached, since a moved shard is restored.

    kafka-python's sticky assignor does not know about a disk cache that outlives the process.
    """

    name = ASSIGNOR_NAME

    def __init__(self, handoffs_topic: str, get_cached_shards: Callable[[], Collection[int]]) -> None:
        self._handoffs_topic, self._get_cached_shards = handoffs_topic, get_cached_shards

    def metadata(self, topics: Iterable[str]) -> Any:
        return ConsumerProtocolSubscription(0, sorted(topics), encode_cached_shards(self._get_cached_shards()))

    def assign(self, cluster: Any, members: list[Any]) -> dict[str, Any]:
        assignments: dict[str, list[tuple[str, list[int]]]] = {member.member_id: [] for member in members}
        input_partition_counts = Counter[str]()
        for topic in sorted({topic for member in members for topic in member.metadata.topics}):
            is_input = topic != self._handoffs_topic
            cached_shards = {
                member.member_id: [] if is_input else decode_cached_shards(member.metadata.user_data)
                for member in sorted(members, key=lambda member: input_partition_counts[member.member_id])
                if topic in member.metadata.topics
            }
            topic_assignment = assign_sticky(cluster.partitions_for_topic(topic) or (), cached_shards)
            for member_id, partitions in topic_assignment.items():
                assignments[member_id].append((topic, partitions))
                if is_input:
                    input_partition_counts[member_id] += len(partitions)
        return {member_id: ConsumerProtocolAssignment(0, topics, b"") for member_id, topics in assignments.items()}

    def on_assignment(self, assignment: Any, generation: int) -> None:
        pass


def assign_sticky(partitions: Collection[int], cached_shards: Mapping[str, Collection[int]]) -> dict[str, list[int]]:
    """Give each member its cached partitions first, with counts that differ by at most 1.

    The larger counts go to the members that have the most cached, and then in the order of `cached_shards`.
    """
    min_count, remainder = divmod(len(partitions), len(cached_shards))
    member_ids = sorted(cached_shards, key=lambda member_id: -len(cached_shards[member_id]))
    assignment: dict[str, list[int]] = {member_id: [] for member_id in member_ids}
    unassigned = set(partitions)
    for candidates in (cached_shards, dict.fromkeys(member_ids, partitions)):
        for index, member_id in enumerate(member_ids):
            missing_count = min_count + (index < remainder) - len(assignment[member_id])
            assignment[member_id] += sorted(unassigned.intersection(candidates[member_id]))[:missing_count]
            unassigned.difference_update(assignment[member_id])
    return assignment
