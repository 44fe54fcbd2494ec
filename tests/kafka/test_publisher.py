import base64
import json


def test_publish_with_oversized_record_rejects_it_and_sends_the_rest(group, run_command, tmp_path):
    lines = [
        json.dumps({"id": "a", "body": "x"}),
        json.dumps({"id": "large", "body": "x" * 2**21}),
        "{",
        '{"body": "y"}',
    ]
    rejects_path = tmp_path / "rejects"
    options = ["--topic", group.input_topic, "--rejects", rejects_path, "--label", "ham", "--compression", "lz4"]
    result = run_command("publish", "-", *group.server_arguments, *options, input="\n".join(lines))

    rejects = [json.loads(line) for line in rejects_path.read_text().splitlines()]
    assert result.returncode == 1
    assert [(reject["place"], base64.b64decode(reject["bytes_base64"]).decode()) for reject in rejects] == [
        ("stdin:2", lines[1]),
        ("stdin:3", lines[2]),
    ]
    assert "max.message.bytes" in rejects[0]["reason"]
    assert [(record.key, json.loads(record.value)["label"]) for record in group.read_records(group.input_topic)] == [
        (b"a", "ham"),
        (None, "ham"),
    ]
