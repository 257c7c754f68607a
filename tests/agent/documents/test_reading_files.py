import pytest

from agent.documents.encoding import decode
from agent.documents.extract import extract
from agent.store.content import OPAQUE
from tests.fakes import documents

SAMPLES = {
    "cp1252": ["café", "don’t “quote” me – €5", "Größe;Maß\r\nÄpfel;3", "INFORMAÇÃO, ação", "£5 à côté", "élève"],
    "cp949": [
        "이름,나이\n철수,30",
        "예산",
        "id,name\n1,A팀\n2,B팀",
        "OS는 Linux를 DB는",
        "id,메모\n1,회의는 3시에 있습니다.",
    ],
    "cp932": ["名前,年齢\n太郎,30", "こんにちは", "id,メモ\n1,会議は三時です。", "売上高", "Test用DBをAWSへ"],
    "gb18030": ["我们决定把发布推迟到三月，请大家注意。"],
    "cp1251": ["Привет, это обычный текст на русском языке. Встреча завтра утром в офисе."],
}


@pytest.mark.parametrize(("encoding", "text"), [(name, text) for name, texts in SAMPLES.items() for text in texts])
def test_text_reads_the_same_however_it_was_saved(encoding, text):
    for saved_as in (encoding, "utf-8", "utf-8-sig", "utf-16"):
        assert decode(text.encode(saved_as)) == text
    late = "plain line\n" * 30_000 + text
    assert decode(late.encode(encoding)) == late


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf16_without_a_mark(encoding):
    assert decode("name,city\n철수,Köln\n".encode(encoding)) == "name,city\n철수,Köln\n"


def test_a_damaged_byte_does_not_change_the_encoding():
    assert decode("회의는 세 시에 있습니다".encode()[:-1]) == "회의는 세 시에 있습니\ufffd"


async def test_a_runaway_extraction_is_ended():
    content = await extract("slow.pdf", documents.pdf("x"), seconds=0.01)
    assert content.form == OPAQUE and "limit of 0.01 seconds" in content.text
