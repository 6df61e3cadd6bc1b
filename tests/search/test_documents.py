import pytest
from langchain_core.document_loaders import BaseLoader
from langchain_core.documents import Document

from agentkit import Corpus, InputError


class Wiki(BaseLoader):
    def __init__(self, **pages):
        self.pages = pages

    def lazy_load(self):
        return (Document(text, metadata={"source": name}) for name, text in self.pages.items())


def test_documents_are_cut_and_cited_by_their_metadata():
    documents = [
        Document("Otters swim. " * 150, id="o", metadata={"source": "zoo.pdf", "page": 0}),
        Document("# Diet\n\n* Otters eat **fish**.", id="d", metadata={"title": "Zoo", "url": "u"}),
        Document(" "),
    ]
    corpus = Corpus(iter(documents))
    assert sorted((s.id, s.title, s.location) for s in corpus.search("otter")) == [
        ("d", "Zoo: Diet", "u"),
        ("o", "zoo.pdf", "zoo.pdf, page 1"),
        ("o~2", "zoo.pdf", "zoo.pdf, page 1"),
    ]
    assert corpus.search("fish")[0].text == "- Otters eat fish."
    assert (corpus.path, corpus.skipped, corpus.refresh()) == (None, ("document 3: no text",), [])


def test_refresh_runs_a_loader_again():
    wiki = Wiki(otter="Otters swim.", mole="Moles dig.", heron="Herons wade.")
    corpus = Corpus(wiki)
    wiki.pages = {"otter": "Otters dive.", "heron": "Herons wade."}
    assert corpus.refresh() == ["mole", "otter"]
    assert [source.text for source in corpus.search("otters moles")] == ["Otters dive."]


def test_two_corpora_keep_apart_and_leave_no_index_behind(cache):
    one, two = Corpus(Document("Otters swim.")), Corpus([Wiki(a="Moles dig."), Document("Hi.")])
    assert (len(one), len(two), two.search("otters")) == (1, 2, [])
    del one, two
    assert list(cache.iterdir()) == []


@pytest.mark.parametrize(
    ("given", "problem"), [([], "there are none"), (["a.md"], "got str"), (None, "got None")]
)
def test_anything_else_is_refused(given, problem):
    with pytest.raises(InputError, match=problem):
        Corpus(given)
