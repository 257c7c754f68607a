"""Which of a run's answers are posted."""

import pytest

from bot.routines.silence import report_in


@pytest.mark.parametrize(
    "said",
    [
        *("[∅]", "∅", "`[∅]`", "【∅】", "[Ø]", "Nichts Neues. [∅]", r"\[∅\]"),
        *("[quiet]", "[quiet", "quiet", "Quiet.", "【quiet】", "**[QUIET]**", "(quiet)", "<quiet>"),
        *("[still]", "[silencieux]", "[тихо]", "【静默】", "[静かに]", "[조용]", "[هادئ]", "[शांत]"),
        *("[Ruhe]", "[Silencio]", "[Тишина]", "[SILENT]", "[cisza", "[Sessiz]", "[im lặng]", "「静か」", "[שקט]"),
    ],
)
def test_a_marker_is_not_posted(said):
    assert report_in(said, said, "Check the queue") is None


@pytest.mark.parametrize(
    "said",
    [
        *("OK", "3 open", "Quiet week: 2 tickets", "[DONE] deploy", "[DONE]", "[OK]", "[ok]", "[failed]", "[3]", "0"),
        *("Blockers: ∅", "The queue is not quiet", "[server down]", "[数据库已宕机]", "正常", "✅", "[Störung]"),
        *("[log](https://example.com)", "[x] deploy", "[still] 3 open"),
        *("[kaputt]", "[offline]", "[caído]", "[сбой]", "[宕机]", "[장애]", "[stillgelegt]"),
        *("3 open. Blockers: [∅]", "**Blockers:** `[∅]`", "3 open. Blockers:\n- [∅]", "#ops: [quiet]"),
    ],
)
def test_a_short_report_is_posted(said):
    assert report_in(said, said, "Check the queue") == said


def test_a_word_that_the_note_asks_for_is_posted():
    assert report_in("[ruhig]", "[ruhig]", "Antworte mit [ruhig] oder [laut]") == "[ruhig]"


def test_a_note_that_asks_for_silence_gets_it():
    assert report_in("[still]", "[still]", "Bleib still, wenn nichts offen ist") is None


def test_a_report_before_the_last_call_outlasts_a_word_in_brackets():
    said = "An item is overdue. " * 12 + "\n\n[still]"
    assert report_in(said, "[still]", "") == said
