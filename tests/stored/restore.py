import gzip
import shutil
import subprocess

from agentkit import open_checkpointer
from tests.support.servers import find_program


def restored(folder, version, url):
    """A checkpointer on a copy of what that version stored."""
    if url.startswith("sqlite"):
        shutil.copy(folder / f"{version}.db", url.removeprefix("sqlite:///"))
    else:
        dump = gzip.decompress((folder / f"{version}.sql.gz").read_bytes())
        psql = [find_program("psql"), "--set=ON_ERROR_STOP=1", url]
        subprocess.run(psql, input=dump, check=True, capture_output=True)
    return open_checkpointer(url)
