from types import SimpleNamespace
from unittest.mock import Mock

from streamnb.engine.results import ModelDelta
from streamnb.engine.state import SequenceCounters
from streamnb_consumers.kafka.formats import Snapshot, encode_delta_records
from streamnb_consumers.kafka.model_replica import ModelReplica


def test_catch_up_skips_deltas_that_the_model_already_has(client, topics):
    def create_record(offset):
        (record,) = encode_delta_records(topics, ModelDelta(pending_count=offset), {"id": {offset: 1}})
        return SimpleNamespace(offset=offset, value=record.value)

    engine, consumer = Mock(), Mock(**{"position.return_value": 14})
    snapshot = Snapshot(10, {11}, {"id": {0: 1}}, SequenceCounters(0, 0, 0), {}, 0.0)
    replica = ModelReplica(client, consumer, topics, engine, snapshot)
    replica.mark_committed([12, 20], {"other-id": {0: 5}})
    client.read_to_end.return_value = [list(map(create_record, range(10, 14)))]
    replica.catch_up()

    consumer.seek.assert_called_once_with(topics.deltas, 10)
    assert [call.args[0].pending_count for call in engine.apply_delta.mock_calls] == [10, 13]
    snapshot = replica.create_snapshot()
    assert (snapshot.delta_offset, snapshot.applied_offsets) == (14, {20})
    assert snapshot.input_offsets == {"id": {0: 1, 10: 1, 13: 1}, "other-id": {0: 5}}
