from streamnb.features.mail.hashing import BUCKET_COUNT, get_feature_names, hash_mail_features, unpack_features


def test_hash_mail_features_orders_features_by_namespace(parse_source):
    mail = parse_source({"from": "a@b.org", "body": "buy now!"})
    namespaces = (unpack_features(hash_mail_features(mail)) // BUCKET_COUNT).tolist()
    names_by_namespace = [
        ["subject:", "x:", "from:", "from: a", "from: b", "from: org", "from: a@b.org"],
        ["buy", "now", "!"],
        ["buy now", "now!"],
        ["buy", "now"],
    ]
    expected = [(namespace, name) for namespace, names in enumerate(names_by_namespace) for name in names]
    assert list(zip(namespaces, get_feature_names(mail), strict=True)) == expected


def test_get_feature_names_control_characters_are_removed(parse_source):
    names = get_feature_names(parse_source({"from": "a\u202eb", "body": "pi\u202ells\x9b\x1b2J"}))
    assert {"from: ab", "pills", "pills2J"} <= set(names)
    assert "".join(names).isprintable()


def test_get_feature_names_link_and_attachment_give_host_type_and_file_name(parse_source):
    raw = (
        "Content-Type: multipart/mixed; boundary=b\n\n--b\nContent-Type: text/html\n\n"
        '<a href="https://me@pay.example/x">see</a>\n--b\nContent-Type: application/zip\n'
        'Content-Disposition: attachment; filename="bill.exe"\n\nPK\n--b--\n'
    )
    names = get_feature_names(parse_source({"raw": raw}))
    assert {"link: pay.example", "attachment: bill.exe", "attachment: zip"} <= set(names)
    assert "PK" not in names
