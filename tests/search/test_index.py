import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from agentkit import Corpus, InputError, StoreError

FILES = {"otter.txt": "Otters swim.", "heron.txt": "Herons wade.", "mole.txt": "Moles dig."}


def ids(corpus, query):
    return sorted(source.id for source in corpus.search(query))


def test_only_changed_files_are_read_again(corpus_of, folder, monkeypatch):
    corpus_of(FILES)
    (folder / "heron.txt").write_text("Herons fish.")
    read, read_bytes = [], Path.read_bytes
    monkeypatch.setattr(Path, "read_bytes", lambda path: read.append(path.name) or read_bytes(path))
    assert ids(Corpus(folder), "fish swim") == ["heron.txt", "otter.txt"]
    assert read == ["heron.txt"]


def test_refresh_sees_additions_removals_and_an_edit_that_keeps_size_and_date(corpus_of, folder):
    corpus = corpus_of(FILES)
    before = (folder / "otter.txt").stat()
    (folder / "otter.txt").write_text("Otters dive.")
    os.utime(folder / "otter.txt", ns=(before.st_atime_ns, before.st_mtime_ns))
    (folder / "mole.txt").rename(folder / "vole.txt")
    assert corpus.refresh() == ["mole.txt", "otter.txt", "vole.txt"]
    assert ids(corpus, "swim") == []
    assert ids(corpus, "dive dig") == ["otter.txt", "vole.txt"]
    assert (corpus.refresh(), len(corpus)) == ([], 3)


def test_the_index_is_versioned_private_and_outside_the_folder(corpus_of, folder, cache):
    corpus_of(FILES)
    assert sorted(path.name for path in folder.iterdir()) == sorted(FILES)
    assert [path.name[:10] for path in cache.iterdir()] == ["corpus-v2-"]
    assert cache.stat().st_mode & 0o777 == 0o700


def test_an_index_put_in_the_folder_is_not_a_document(corpus_of, folder):
    corpus_of(FILES)
    corpus = Corpus(folder, index_dir=folder / "index")
    assert (corpus.refresh(), corpus.skipped) == ([], ())


def test_a_damaged_or_cleared_index_is_rebuilt(corpus_of, cache):
    corpus = corpus_of(FILES)
    [index] = cache.iterdir()
    index.write_bytes(b"not a database" * 100)
    assert ids(corpus, "otter") == ["otter.txt"]
    shutil.rmtree(cache)
    assert ids(corpus, "otter") == ["otter.txt"]


def test_an_unusable_index_folder_names_the_fix(corpus_of, folder):
    corpus_of(FILES)
    with pytest.raises(StoreError, match="index_dir="):
        Corpus(folder, index_dir=folder / "otter.txt")


def test_too_many_files_are_refused(corpus_of, monkeypatch):
    monkeypatch.setattr("agentkit.search._files.MAX_FILES", 2)
    with pytest.raises(InputError, match="over 2 files"):
        corpus_of(FILES)


def test_processes_build_one_index_together(folder):
    for number in range(300):
        (folder / f"{number}.txt").write_text(f"Crate {number} holds apples.")
    script = "import sys, agentkit; print(len(agentkit.Corpus(sys.argv[1])))"
    command = [sys.executable, "-X", "dev", "-W", "error", "-c", script, str(folder)]
    with ThreadPoolExecutor(4) as pool:
        runs = list(pool.map(lambda _: subprocess.run(command, capture_output=True), range(4)))
    assert [(run.stdout, run.stderr) for run in runs] == [(b"300\n", b"")] * 4


def test_threads_search_while_others_refresh(corpus_of, folder):
    corpus = corpus_of(FILES)

    def work(number):
        if number % 4 == 0:
            (folder / f"{number}.txt").write_text("Voles hide.")
            corpus.refresh()
        return ids(corpus, "otter")

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(40))) == [["otter.txt"]] * 40
    assert len(corpus) == 13
