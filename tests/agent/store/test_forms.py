"""A search finds a word in its other forms, in languages other than English."""

import pytest

from agent.db.database import insert
from agent.db.engines import open_database
from agent.db.words import THREAD_SHIFT
from agent.store.search.excerpts import excerpt
from agent.store.transcript import Entry, Kind
from bot.store import threads
from bot.store.opening import SCHEMAS, open_stores

FAMILIES = [
    "Rechnung Rechnungen",
    "Vertrag Verträge Verträgen Vertrags",
    "Information Informationen",
    "Haus Häuser",
    "договор договора договоров договорами",
    "счёт счета счетов",
    "заявка заявки заявок",
    "książka książki książek",
    "новый новая новых",
    "встреча встречи встречей",
    "faktura faktury fakturę fakturami faktur",
    "umowa umowy umów umowie",
    "dokument dokumentów dokumentach",
    "szkoła szkoły szkole szkół szkola",
    "klient klienci klientów",
    "pracownik pracownicy pracowników",
    "samochód samochody samochodzie",
    "музей музеи музея музеев",
    "рынок рынка рынки",
    "ışık ışıklar IŞIK ışığı",
    "ev evler evi evde evden",
    "işler işi işleri",
    "gün günler günü",
    "شركة الشركة شركات الشركات",
    "طلب طلبات",
    "مستشفى مستشفيات",
    "fatura faturalar faturası faturaları",
    "ürün ürünler ürünleri",
    "sözleşme sözleşmeler sözleşmesi",
    "kitap kitabı kitaplar",
    "olay olaylar",
    "toplantı toplantılar TOPLANTI",
    "فاتورة الفاتورة بالفاتورة والفاتورة فَاتُورَة",
    "اجتماع الاجتماعات للاجتماع إجتماع",
    "חשבונית חשבוניות החשבונית ובחשבוניות חֶשְׁבּוֹנִית",
    "מסמך מסמכים המסמכים",
    "דרך בדרכים",
    "reunión reuniones",
    "journal journaux",
    "payer payée payés",
    "fattura fatture",
    "λογαριασμός λογαριασμοί",
]


async def say(stores, *texts, thread="a"):
    async with stores.database.transaction(thread) as tx:
        for number, text in enumerate(texts):
            await stores.transcript.put(tx, thread, Entry(str(number), Kind.ASIDE, "Alice", text, 1.0))


async def found(stores, query, thread="a"):
    return [hit.text for hit in await stores.finder.search(thread, query, 50)]


async def test_each_form_finds_the_others_and_no_more(stores):
    families = {word: set(family.split()) for family in FAMILIES for word in family.split()}
    await say(stores, *families)
    assert {word: set(await found(stores, word)) for word in families} == families


async def test_forms_are_found_in_many_threads_at_once(stores):
    await say(stores, "zwei Rechnungen")
    await say(stores, "drei Rechnungen", thread="b")
    for key in "cdefghijk":
        async with stores.database.transaction(key) as tx:
            await threads.add(tx, threads.Thread(key, "slack", "c", "", "u", 0, 0))
        await say(stores, "nichts", thread=key)
    numbers = [(await threads.get(stores.database, key)).id for key in "acdefghijk"]
    hits = await stores.finder.search_among(numbers, "Rechnung", 10)
    assert [hit.text for hit in hits] == ["zwei Rechnungen"]


async def test_the_exact_word_ranks_above_another_form(stores):
    longer = "Rechnungen " + " ".join(f"wort{n}" for n in range(58))
    await say(stores, "Rechnung", longer)
    assert await found(stores, "Rechnung") == ["Rechnung", longer]


async def test_short_english_words_are_not_taken_for_foreign_forms(stores):
    await say(stores, "meet me at the corner", "the corn is ripe")
    assert await found(stores, "corn") == ["the corn is ripe"]


@pytest.mark.parametrize(
    ("query", "text"),
    [("car", "career fair is tomorrow"), ("sale", "I need salad"), ("işler", "Redis is slow"), ("ai", "aide")],
)
async def test_a_short_english_message_holds_no_foreign_form(stores, query, text):
    await say(stores, text)
    assert await found(stores, query) == []


async def test_only_the_threads_that_are_searched_are_read(stores):
    for key in "abcdefghijk":
        async with stores.database.transaction(key) as tx:
            if not await tx.rows("SELECT 1 FROM threads WHERE key = ?", key):
                await threads.add(tx, threads.Thread(key, "slack", "c", "", "u", 0, 0))
        await say(stores, "Rechnungen", thread=key)
    numbers = sorted([(await threads.get(stores.database, key)).id for key in "abdefghijk"])
    begun = await stores.database.words.beginning(["rech"], "rechnung", numbers)
    assert sorted(passage >> THREAD_SHIFT for passage in begun) == numbers


async def test_a_word_that_is_spelled_like_an_english_stop_word_finds_its_forms(stores):
    await say(stores, "yeni işler")
    assert await found(stores, "iş") == ["yeni işler"]


async def test_a_foreign_word_is_found_in_an_english_sentence(stores):
    await say(stores, "please pay the Rechnungen")
    assert await found(stores, "Rechnung") == ["please pay the Rechnungen"]


@pytest.mark.parametrize(
    ("query", "filler", "word"),
    [
        ("Rechnungen", "Berechnungen große ", "Rechnung"),
        ("המסמכים", "שָׁלוֹם ", "מסמך"),
        ("بالفاتورة", "مَرْحَبًا ", "فَاتُورَة"),
    ],
)
async def test_the_excerpt_is_around_the_form_that_was_found(stores, query, filler, word):
    await say(stores, f"{filler * 200}{word} {filler * 200}")
    (hit,) = await stores.finder.search("a", query)
    assert f" {word} " in hit.excerpt


def test_the_excerpt_prefers_the_exact_word():
    assert "Rechnung ist" in excerpt("Rechnungen " + "und " * 200 + "Rechnung ist da", ["rechnung"], ["rechnungen"])


@pytest.mark.parametrize(
    ("stored", "query"),
    [("חֶשְׁבּוֹנִית", "החשבוניות"), ("الأَسْعَار", "أسعار"), ("rechnungen", "Rechnung"), ("kız", "KIZ"), ("łodz", "Łódź")],
)
async def test_what_format_4_indexed_is_found(location, stored, query):
    old = await open_database(location, [{n: step for n, step in schema.items() if n < 5} for schema in SCHEMAS])
    async with old.transaction() as tx:
        await threads.add(tx, threads.Thread("a", "slack", "c", "", "u", 0, 0))
        passage = (1 << THREAD_SHIFT) + 1
        blank = dict.fromkeys(("message_id", "speaker_id", "speaker", "zone", "link"), "")
        said = {"kind": Kind.ASIDE.value, "text": stored, "sent_at": 1, "attached": "[]"}
        await insert(tx, "messages", {"thread": "a", "number": 1, **blank, **said})
        await insert(tx, "passages", {"id": passage, "thread": "a", "source": "message:1", "position": 1, "length": 1})
        await old.words.begin(tx, passage - 1)
        await old.words.add(tx, {passage: stored})
    await old.close()
    async with open_stores(location) as stores:
        assert await found(stores, query) == [stored]
