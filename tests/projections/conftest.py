import os
from importlib.util import find_spec

import pytest

from knowlvcs.errors import RemoteError
from knowlvcs.projections.vectors.model_files import download_model
from knowlvcs.projections.vectors.models import MODEL
from knowlvcs.store.settings.config import SETTINGS
from tests.support import RICH


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    """The real model's folder. Only outside CI does a model that cannot be had skip a test."""
    folder = tmp_path_factory.mktemp("model")
    if not os.environ.get("CI") and not find_spec("onnxruntime"):
        pytest.skip("The vectors extra is not installed.")
    try:
        download_model(SETTINGS[MODEL].default, folder)
    except RemoteError as error:
        if os.environ.get("CI"):
            raise
        pytest.skip(error.cause)
    return folder


@pytest.fixture
def ferry(knowl):
    """A known export, with every projection but the vectors built."""
    knowl.run("config", "set", "vault.path", "notes")
    knowl.run("config", "set", "guidance.path", "AGENTS.md")
    knowl.run("import", RICH)
    knowl.run("rebuild", "--from-log")
    return knowl
