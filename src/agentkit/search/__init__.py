"""A query to sources: your own files, or any LangChain retriever."""

from agentkit.search._corpus import Corpus
from agentkit.search._faq import Faq, FaqEntry
from agentkit.search._retriever import as_search
from agentkit.search._source import Search, Source

__all__ = ["Corpus", "Faq", "FaqEntry", "Search", "Source", "as_search"]
