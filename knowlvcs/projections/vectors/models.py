"""Which embedding model a project uses, whether it can be had, and keeping it loaded."""

import os
from importlib.util import find_spec
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING

from msgspec import Struct

from knowlvcs.errors import InvalidInputError, KnowlError, NotFoundError
from knowlvcs.paths import with_home
from knowlvcs.projections.vectors.model_files import (
    TOKENIZER,
    VECTORS_FILE,
    ModelFiles,
    download_model,
    find_model,
    is_hub_name,
)
from knowlvcs.store.host import user_folder
from knowlvcs.store.project import Project

if TYPE_CHECKING:
    from knowlvcs.projections.vectors.embedder import Embedder

ENABLED = "search.vector.enabled"
MODEL = "search.vector.model"
# In the user's folder, for all their projects.
MODELS_FOLDER = "models"

_PACKAGES = ("onnxruntime", "tokenizers", "numpy")
# The hint does not install knowl by name: it is on no index, so that could fetch a stranger's package.
_INSTALL = "Run `pip install '.[vectors]'` in a clone of knowl, in the environment that knowl runs from."

# The latest files of each model that this process has loaded.
_loaded: dict[Path, tuple[ModelFiles, "Embedder"]] = {}
_loading = Lock()


class Setup(Struct, frozen=True):
    """`asked` is whether config names vector search at all. If not, lacking it is no fault."""

    enabled: bool
    asked: bool
    model: str
    folder: Path | None  # A user with no home has no place for a downloaded model.

    def files(self) -> ModelFiles | None:
        return find_model(self.folder) if self.folder else None

    def usable(self) -> ModelFiles | None:
        """The model's files, if vectors are on and their packages are installed. None of those is imported."""
        files = self.files() if self.enabled else None
        return files if files and _installed() else None

    def obstacles(self) -> list[KnowlError]:
        """Each reason why vector search cannot be used."""
        found = self._obstacles_to_download()
        if is_hub_name(self.model) and self.folder and not self.files():
            found.append(
                NotFoundError(f"The model {self.model} is not downloaded.", "Run `knowl vectors download`.")
            )
        return found

    def _obstacles_to_download(self) -> list[KnowlError]:
        found: list[KnowlError] = []
        if not self.enabled:
            found.append(
                InvalidInputError("Vector search is turned off.", f"Run `knowl config set {ENABLED} true`.")
            )
        if not _installed():
            found.append(NotFoundError("The vectors extra is not installed.", _INSTALL))
        if not self.folder:
            found.append(
                NotFoundError(
                    f"There is no place for the model {self.model}: this user has no home folder.",
                    f"Set KNOWL_HOME, or set {MODEL} to a folder that holds a model.",
                )
            )
        elif not is_hub_name(self.model) and not self.files():
            found.append(
                NotFoundError(
                    f"{self.folder} does not hold a {TOKENIZER} and a model.onnx.",
                    f"Set {MODEL} to a folder that does, or to a name in the form OWNER/NAME.",
                )
            )
        return found


def _installed() -> bool:
    return all(find_spec(package) for package in _PACKAGES)


def may_be_on(project: Project) -> bool:
    """A quick test, which spares a project without vectors the import of their code."""
    try:
        return bool(setup_of(project).usable()) or (project.folder / VECTORS_FILE).exists()
    except (KnowlError, OSError):  # The caller goes on to load the vectors, which reports the error.
        return True


def setup_of(project: Project) -> Setup:
    config = project.config
    enabled, model = config[ENABLED], config[MODEL]
    if is_hub_name(model):
        home = user_folder()
        folder = home / MODELS_FOLDER / model.replace("/", "--") if home else None
    else:
        folder = project.root / with_home(model)
    return Setup(enabled, enabled and (ENABLED in config.given or MODEL in config.given), model, folder)


def is_loaded(files: ModelFiles) -> bool:
    return files.weights in _loaded and _loaded[files.weights][0] == files


def load(files: ModelFiles) -> "Embedder":
    """Loading a model takes half a second, so it is kept for the life of the process."""
    with _loading:
        if not is_loaded(files):
            try:
                from knowlvcs.projections.vectors.embedder import Embedder

                _loaded[files.weights] = files, Embedder(files)
            except ImportError as error:
                raise NotFoundError(f"The vectors extra cannot be imported: {error}.", _INSTALL) from None
            except Exception as error:  # onnxruntime's errors share no base.
                raise InvalidInputError(
                    f"The model {files.weights} cannot be used: {str(error).strip().rstrip('.')}.",
                    f"Run `knowl vectors download`, or set {MODEL} to another model.",
                ) from None
        return _loaded[files.weights][1]


def obtain(setup: Setup) -> bool:
    """Download the model unless it is there and works, and say whether it was downloaded."""
    for obstacle in setup._obstacles_to_download():
        raise obstacle
    assert setup.folder
    if files := setup.files():
        try:
            load(files)
        except InvalidInputError:
            if not is_hub_name(setup.model):
                raise
        else:
            return False
    if os.path.expanduser("~") == "~":  # Hugging Face would put its cache in a new folder named ~.
        os.environ.setdefault("HF_HOME", str(setup.folder.with_name("hub-cache")))
    download_model(setup.model, setup.folder, afresh=files is not None)
    return True
