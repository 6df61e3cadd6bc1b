"""A query to sources: your own files, the web, or any LangChain retriever."""

from agentkit.search._corpus import Corpus
from agentkit.search._faq import Faq, FaqEntry, FaqResult
from agentkit.search._rerank import Reranker, load_reranker
from agentkit.search._retriever import as_search
from agentkit.search._source import Search, Source
from agentkit.search._web import WebSearch

__all__ = [
    "Corpus",
    "Faq",
    "FaqEntry",
    "FaqResult",
    "Reranker",
    "Search",
    "Source",
    "WebSearch",
    "as_search",
    "load_reranker",
]
