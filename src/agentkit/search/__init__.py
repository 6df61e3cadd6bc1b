"""A query to sources: your own files, or any LangChain retriever."""

from agentkit.search._corpus import Corpus
from agentkit.search._retriever import as_search
from agentkit.search._source import Search, Source

__all__ = ["Corpus", "Search", "Source", "as_search"]
