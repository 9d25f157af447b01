"""A community's earlier answers as a LangChain retriever. It needs `pip install langchain-core`.

Run `python examples/langchain_retriever.py "how do I reset my password?"`, or put `UnbraidRetriever` in a chain.
"""

import sys

from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever

from unbraid.client import Client


class UnbraidRetriever(BaseRetriever):
    client: Client
    prefix: str = ""
    """Only channels whose names start with it. Leave out those that your bot's users may not read."""
    k: int = 4

    def _get_relevant_documents(self, query: str) -> list[Document]:
        """The nearest, close or not: a language model is the better judge of which ones fit."""
        found = self.client.similar(None, query, prefix=self.prefix, limit=self.k, min_score=0, answered=True)
        return [
            Document(
                f"Question: {thread.question.full_text}\nAnswer: {thread.question.answer_text}",
                metadata={
                    "source": thread.question.url,
                    "asked_at": thread.question.timestamp.isoformat(),
                    **thread.model_dump(include={"channel", "outcome", "score", "close"}),
                },
            )
            for thread in found.threads
        ]


if __name__ == "__main__":
    with Client() as client:  # UNBRAID_URL, or the local service
        for document in UnbraidRetriever(client=client).invoke(sys.argv[1]):
            print(document.page_content, document.metadata, sep="\n", end="\n\n")
