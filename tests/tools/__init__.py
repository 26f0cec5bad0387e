"""C programs that tests need. `make test` builds them; after a plain `make` they are built when first asked for."""

import shutil
import subprocess

import pytest
from conftest import BUILD

needs_ptxas = pytest.mark.skipif(not shutil.which("ptxas"), reason="needs ptxas")


def built(target, file_name=None):
    path = BUILD / (file_name or target)
    if not path.exists():
        subprocess.run(["cmake", "--build", BUILD, "--target", target], check=True)
    return path
