import json

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from langchain_core.documents import Document
from langchain_core.embeddings import DeterministicFakeEmbedding
from langchain_core.runnables import RunnableLambda
from langchain_core.vectorstores import InMemoryVectorStore

from agentkit import ConfigurationError, InputError, Search, Source
from agentkit.search import as_search


def rows(passages):
    lines = (json.dumps({"id": title, "title": title, "text": t}) for title, t in passages.items())
    return {"rows.jsonl": "\n".join(lines)}


PASSAGES = {
    "band": "The Who played loud.",
    "chinese": "北京是中国的首都。熊猫吃竹子。",
    "japanese": "東京タワーは港区にあります。",
    "korean": "서울은 대한민국의 수도이다.",
    "thai": "กรุงเทพเป็นเมืองหลวง",
    "hindi": "दिल्ली भारत की राजधानी है।",
    "russian": "Москва стоит на реке.",
    "arabic": "القَاهِرَة مدينة كبيرة",
    "german": "Die Straße führt nach Zürich.",
    "code": "Call make_action from C++.",
}


@pytest.fixture
def corpus(corpus_of):
    return corpus_of(rows(PASSAGES))


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("the who", "band"),
        ('playing" NOT (loud* NEAR/2 title:', "band"),
        ("中国的首都是哪里", "chinese"),
        ("竹", "chinese"),
        ("タワー", "japanese"),
        ("서울", "korean"),
        ("เมืองหลวง", "thai"),
        ("राजधानी", "hindi"),
        ("москва", "russian"),
        ("القاهرة", "arabic"),
        ("STRASSE", "german"),
        ("zurich", "german"),
        ("make_action()", "code"),
    ],
)
def test_a_query_finds_its_passage(corpus, query, expected):
    assert [source.id for source in corpus.search(query)] == [expected]


@pytest.mark.parametrize("query", ["", "  ", "?!", "🙂", "What is the xylophone?"])
def test_no_shared_keyword_finds_nothing(corpus, query):
    assert corpus.search(query) == []


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.text(st.characters(exclude_categories=()) | st.sampled_from('"*^:()- \0')))
@example("\ud800 AND OR ' ; DROP TABLE passages")
@example(" ".join(f"Word{n}" for n in range(100_000)))
def test_any_text_is_a_query(corpus, text):
    assert "band" in [source.id for source in corpus.search(f"played {text}", limit=20)]


def test_the_limit_binds(corpus):
    assert [len(corpus.search("loud call Zürich", limit)) for limit in (0, 2, 9)] == [0, 2, 3]
    with pytest.raises(InputError, match="got -1"):
        corpus.search("loud", -1)


@pytest.mark.parametrize("title", ["Odile Marchetti (engineer)", "Staff"])
def test_a_second_hop_follows_a_name_in_the_best_passage(corpus_of, title):
    passages = {f"Town {n}": f"The designer of bridge {n} was born here." for n in range(8)}
    passages |= {f"Note {n}": "Nothing of interest." for n in range(20)}
    passages["Kessel Bridge"] = "The Kessel Bridge is the work of the designer Odile Marchetti."
    passages[title] = "Odile Marchetti grew up in Turin."
    found = corpus_of(rows(passages)).search("Where was the designer of the Kessel Bridge born?", 3)
    assert [source.id for source in found][:2] == ["Kessel Bridge", title]


def test_a_retriever_keeps_ids_titles_and_pages():
    documents = [
        Document("One.", id="a", metadata={"title": "A", "source": "a.pdf", "page": 0}),
        Document(" "),
        Document("Two.", metadata={"id": 7, "url": "https://example.org"}),
        Document("Three."),
    ]
    search = as_search(RunnableLambda(lambda query: documents))
    assert search.search("anything", limit=2) == [
        Source(id="a", title="A", text="One.", location="a.pdf, page 1"),
        Source(id="7", title="https://example.org", text="Two.", location="https://example.org"),
    ]


def test_a_vector_store_or_its_retriever_can_stand_in():
    store = InMemoryVectorStore.from_texts(
        ["Otters.", "Moles."], DeterministicFakeEmbedding(size=8)
    )
    for given_search in (store, store.as_retriever()):
        assert as_search(given_search).search("Moles.")[0].text == "Moles."


def test_a_search_passes_and_a_path_is_refused(corpus):
    assert isinstance(corpus, Search)
    assert as_search(corpus) is corpus
    with pytest.raises(ConfigurationError, match=r"Corpus\(path\)"):
        as_search("docs/")
