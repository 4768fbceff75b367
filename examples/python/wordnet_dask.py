"""Searches WordNet on a Dask cluster. Each worker fetches only what its search reads.

    wordnet --store words build
    perdure --store words push /wordnet s3://bucket/wordnet
    python wordnet_dask.py tcp://SCHEDULER:8786 s3://bucket STORE dog:cat coffee:wine

Each worker pushes its answer as an object, and STORE gets `/paths`, which links to them all.
"""

import sys
import tempfile
import uuid
from collections import deque
from typing import Any

import distributed
import perdure


def meanings(words: perdure.Store, word: str) -> list[Any]:
    return [sense for part in words.values() for sense in part.senses.get(word, [])]


def search(words: perdure.Store, start: str, goal: str) -> list[str]:
    """The words along a shortest path, or none if there is no path."""
    with words.transaction(readonly=True):
        goals = {perdure.identity(sense) for sense in meanings(words, goal)}
        queue = deque((sense, [sense]) for sense in meanings(words, start))
        seen = set()
        while queue:
            synset, path = queue.popleft()
            mark = perdure.identity(synset)
            if mark in goals:
                return [step.words for step in path]
            if mark not in seen:
                seen.add(mark)
                queue.extend((to, [*path, to]) for to in (edge.to for edge in synset.edges))
    return []


def answer(words: perdure.Store, question: str, results: str) -> str:
    """Runs on a worker, perhaps twice, so each run has a URL of its own."""
    url = f"{results}/{uuid.uuid4()}"
    with tempfile.TemporaryDirectory() as directory, perdure.open(directory) as store:
        store["/path"] = search(words, *question.split(":"))
        store.push("/path", url)
    return url


def main(scheduler: str, bucket: str, path: str, *questions: str) -> None:
    words = perdure.open(f"{bucket}/wordnet")
    connect: Any = distributed.Client
    with connect(scheduler) as client, perdure.open(path) as store:
        # What travels is the URL and its version.
        futures = [client.submit(answer, words, it, f"{bucket}/results") for it in questions]
        for question, url in zip(questions, client.gather(futures), strict=True):
            store.pull(url, f"/answers/{question}")
        store["/paths"] = {it: store[f"/answers/{it}"] for it in questions}
        for question, steps in store["/paths"].items():
            print(question, *steps, sep="\n  ")


if __name__ == "__main__":
    main(*sys.argv[1:])
