import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from langchain_core.documents import Document
from langchain_core.embeddings import DeterministicFakeEmbedding, Embeddings

from agentkit import ConfigurationError, Corpus
from agentkit.errors import SearchError

TOPICS = [("refund", "money"), ("parcel", "delivery"), ("crate",)]


class Topics(Embeddings):
    """One dimension for each topic. It notes what it embeds, and calls `before` on each batch."""

    def __init__(self, topics=TOPICS, before=lambda: None):
        self.topics, self.before, self.embedded = topics, before, []

    def embed_query(self, text):
        return [float(any(word in text.lower() for word in words)) for words in self.topics]

    def embed_documents(self, texts):
        self.before()
        self.embedded += texts
        return list(map(self.embed_query, texts))


@pytest.fixture
def shop(folder):
    (folder / "a.md").write_text("# One\nA refund takes a week.\n# Two\nA parcel takes a day.")
    return folder


@pytest.fixture
def crates(folder):
    (folder / "a.md").write_text("".join(f"# {n}\nCrate {n} is full.\n" for n in range(150)))
    return folder


def titles(corpus, query):
    return [source.title for source in corpus.search(query)]


def test_meaning_and_words_both_find(shop):
    corpus = Corpus(shop, embeddings=Topics())
    assert titles(Corpus(shop), "money back") == []
    assert titles(corpus, "money back") == ["One"]
    assert titles(corpus, "day") == ["Two"]
    assert titles(corpus, "what takes my delivery") == ["Two", "One"]


def test_only_new_passages_are_embedded_and_old_ones_are_not_found(shop):
    Corpus(shop, embeddings=Topics())
    corpus = Corpus(shop, embeddings=(model := Topics()))
    (shop / "a.md").write_text("# Three\nA crate is full.\n# One\nA refund takes a week.")
    corpus.refresh()
    assert model.embedded == ["Three\nA crate is full."]
    assert titles(corpus, "delivery") == []


def test_documents_are_embedded_once_too():
    Corpus([Document("A refund.")], embeddings=Topics())
    Corpus([Document("A crate.")], embeddings=Topics())
    corpus = Corpus([Document("A refund."), Document("A parcel.")], embeddings=(model := Topics()))
    assert model.embedded == ["A parcel."]
    assert [source.text for source in corpus.search("money crate")] == ["A refund."]


def test_a_failure_keeps_the_batches_before_it(crates):
    def fail_later():
        if first.embedded:
            raise ConnectionError("gone")

    with pytest.raises(SearchError, match="ConnectionError: gone"):
        Corpus(crates, embeddings=(first := Topics(before=fail_later)))
    Corpus(crates, embeddings=(second := Topics()))
    assert (len(first.embedded), len(second.embedded)) == (64, 86)


def test_corpora_that_start_together_share_the_work(crates):
    model = Topics()
    with ThreadPoolExecutor(4) as pool:
        sizes = list(pool.map(lambda _: len(Corpus(crates, embeddings=model)), range(4)))
    assert (sizes, len(model.embedded)) == ([150] * 4, 150)


def test_the_index_can_be_written_while_the_model_works(shop):
    def write():
        (shop / "b.txt").write_text("Voles hide.")
        seen.append(titles(Corpus(shop), "voles"))

    seen = []
    Corpus(shop, embeddings=Topics(before=write))
    assert seen[0] == ["b"]


def test_models_of_one_class_and_size_are_kept_apart(shop):
    models = [Topics(), Topics(TOPICS[::-1]), DeterministicFakeEmbedding(size=8)]
    corpora = [Corpus(shop, embeddings=model) for model in models]
    assert [titles(corpus, "money") for corpus in corpora[:2]] == [["One"], ["One"]]
    assert len(models[1].embedded) == 2


def test_damaged_or_cleared_vectors_are_made_again(shop, cache):
    corpus = Corpus(shop, embeddings=Topics())
    [vectors] = cache.glob("*vectors*.sqlite")
    vectors.write_bytes(b"not a database" * 100)
    assert titles(corpus, "money") == ["One"]
    shutil.rmtree(cache)
    assert titles(corpus, "money") == ["One"]


def test_a_wrong_model_is_refused(shop):
    with pytest.raises(ConfigurationError, match="init_embeddings"):
        Corpus(shop, embeddings="openai:text-embedding-3-small")
    model = Topics()
    model.embed_documents = lambda texts: [[1.0, 0.0, 0.0]]
    with pytest.raises(SearchError, match="one vector of 3 finite numbers for each text"):
        Corpus(shop, embeddings=model)
