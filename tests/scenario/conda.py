"""Programs that Debian lacks in the versions that we support, from conda-forge."""

from pathlib import Path

import pytest

from bench.process import Unavailable
from survey import conda


def conda_prefix(*packages: str) -> Path:
    try:
        return conda.install(*packages)
    except Unavailable as reason:
        pytest.skip(str(reason))
