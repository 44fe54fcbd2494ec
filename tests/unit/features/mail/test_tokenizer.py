import pytest

from streamnb import MailFilter
from streamnb.features.mail.tokenizer import tokenize_text

PLAIN_TEXT = "Cheap pills for everyone"
OBFUSCATED_TEXTS = {
    "zero-width": "Ch\u200beap pi\u200c\u200dlls f\u2060or ev\ufeffery\u00adone",
    "full-width": "Ｃｈｅａｐ\u3000ｐｉｌｌｓ ｆｏｒ ｅｖｅｒｙｏｎｅ",
    "confusables": "Сhеар ріllѕ fοr еνеrуοnе",
    "mathematical": "𝐂𝐡𝐞𝐚𝐩 𝓹𝓲𝓵𝓵𝓼 𝚏𝚘𝚛 everyone",
    "accents": "Çhéàp pi\u0308lls for éveryone",
    "case-whitespace-tags": "CHEAP\u00a0 PILLS\r\n\tfor every\U000e0041one",
}


def test_tokenize_text_words_and_symbols_have_spans_and_code_points():
    tokens = tokenize_text("Pay $50！", max_tokens=10)
    assert tokens[["symbol", "start", "end"]].tolist() == [(0, 0, 3), (ord("$"), 4, 5), (0, 5, 7), (ord("!"), 7, 8)]


def test_tokenize_text_over_max_tokens_returns_first_tokens():
    assert tokenize_text("a b c d", max_tokens=2).tolist() == tokenize_text("a b", max_tokens=10).tolist()


@pytest.mark.parametrize("text", OBFUSCATED_TEXTS.values(), ids=OBFUSCATED_TEXTS)
def test_features_obfuscated_text_equal_plain_text(text, extract_features):
    expected = extract_features({"subject": PLAIN_TEXT, "body": PLAIN_TEXT})
    assert extract_features({"subject": text, "body": text}) == expected


@pytest.mark.parametrize(
    ("spam", "ham", "unseen_spam", "unseen_ham"),
    [
        ("点击这里免费领取现金大奖", "明天下午开会讨论项目进度", "您有现金可以免费领取", "项目会议改到明天下午"),
        (
            "今すぐ無料で現金を受け取れます",
            "明日の会議の資料を送ります",
            "現金が無料でもらえる",
            "会議の資料は明日です",
        ),
        ("คลิกที่นี่เพื่อรับเงินฟรี", "พรุ่งนี้มีประชุมโครงการ", "ด่วนรับเงินฟรีวันนี้", "เลื่อนประชุมโครงการไปบ่าย"),
    ],
    ids=["chinese", "japanese", "thai"],
)
def test_features_script_without_spaces_generalize_to_unseen_text(spam, ham, unseen_spam, unseen_ham):
    model = MailFilter()
    model.learn_one({"body": spam}, "spam")
    model.learn_one({"body": ham}, "ham")
    assert model.predict_proba_one({"body": unseen_spam})["spam"] > 0.7
    assert model.predict_proba_one({"body": unseen_ham})["ham"] > 0.7
