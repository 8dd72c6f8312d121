"""Make the tabs' opening examples with the shipped weights: `python -m fourd_core.ui.make_examples [TAB ...]`."""

import shutil
import tempfile
from contextlib import closing
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import tyro
from PIL import Image as Pillow

from fourd_core.formats.glb import Glb
from fourd_core.formats.gltf_writer import write_flip_book
from fourd_core.formats.json_files import write_json
from fourd_core.geometry.mesh import GAMMA, Mesh
from fourd_core.metrics.sequences import point_tree
from fourd_core.rigging.template import decimate
from fourd_core.ui.example_recipes import RECIPES, ExampleRecipe
from fourd_core.ui.examples import EXAMPLES_FOLDER, FOLDER_PLACEHOLDER, MANIFEST, PLOTLY_PLACEHOLDER
from fourd_core.ui.flicker import FLICKER_SUFFIX
from fourd_core.ui.users import UserState
from fourd_core.ui.widgets import FILE_ROUTE, PLOTLY

PICTURE_SIDE, PICTURE_QUALITY = 512, 70
FLIP_BOOK_FACES = 2400


def make_example(tab: str, recipe: ExampleRecipe, target: Path) -> None:
    """Run the tab as a visitor would, and keep what its widgets show, with smaller pictures and meshes."""
    with tempfile.TemporaryDirectory() as served, closing(UserState(Path(served))) as user:
        recipe.run(state := getattr(user, tab))
        state.session.wait()
        if state.session.status.is_error:
            raise RuntimeError(state.session.status.text)
        shutil.rmtree(target, ignore_errors=True)
        copier = _FileCopier(target, recipe.files)
        values = {name: copier.copied(value(state)) for name, value in recipe.widgets.items()}
    write_json(target / MANIFEST, {"weights": recipe.digests(), "values": values})


class _FileCopier:
    """Each of the session's folders becomes a numbered folder in `target`."""

    def __init__(self, target: Path, files: tuple[str, ...]) -> None:
        self._target, self._files, self._folders = target, files, dict[Path, Path]()

    def copied(self, value: Any) -> Any:
        """A widget's value, with its URLs leading to copies."""
        if isinstance(value, dict):
            return {key: self.copied(each) for key, each in value.items()}
        if isinstance(value, list | tuple):
            return [self.copied(each) for each in value]
        if not (isinstance(value, str) and value.startswith(FILE_ROUTE)):
            return value
        if (path := Path(unquote(value.removeprefix(FILE_ROUTE)))) == PLOTLY:
            return PLOTLY_PLACEHOLDER
        source, names = (path, self._files) if path.is_dir() else (path.parent, (path.name,))
        folder = self._folders.setdefault(source, self._target / str(len(self._folders)))
        folder.mkdir(parents=True, exist_ok=True)
        for name in names:
            if (source / name).exists():
                _copy_smaller(source / name, folder / name)
        return f"{FOLDER_PLACEHOLDER}/{(folder / path.relative_to(source)).relative_to(self._target).as_posix()}"


def _copy_smaller(source: Path, target: Path) -> None:
    if source.suffix == ".jpg":
        with Pillow.open(source) as picture:
            picture.thumbnail((PICTURE_SIDE, PICTURE_SIDE), Pillow.Resampling.LANCZOS)
            picture.save(target, quality=PICTURE_QUALITY, optimize=True)
    elif source.suffix == ".glb" and "skins" not in (glb := Glb(source.read_bytes())).document:
        _copy_flip_book(glb, source.with_suffix(FLICKER_SUFFIX), target)
    else:
        shutil.copyfile(source, target)


def _copy_flip_book(glb: Glb, flicker_file: Path, target: Path) -> None:
    """Decimated. Each vertex takes the colour, and any flicker, of the nearest one of the full mesh."""
    meshes, sources, first = [], [], 0
    for (primitive,) in (mesh["primitives"] for mesh in glb.document["meshes"]):
        vertices, colors = (glb.array(primitive["attributes"][name]) for name in ("POSITION", "COLOR_0"))
        small = decimate(Mesh(vertices, glb.array(primitive["indices"]).reshape(-1, 3).astype(int)), FLIP_BOOK_FACES)
        nearest = point_tree(vertices).query(small.vertices)[1]
        meshes.append(Mesh(small.vertices, small.faces, colors[nearest, :3] ** (1 / GAMMA)))
        sources.append(first + nearest)
        first += len(vertices)
    keys = [glb.array(sampler["input"]) for sampler in glb.document["animations"][0]["samplers"]]
    write_flip_book(target, meshes, np.unique(np.vstack(keys)).tolist())
    if flicker_file.exists():
        np.fromfile(flicker_file, np.uint8)[np.concatenate(sources)].tofile(target.with_suffix(FLICKER_SUFFIX))


def main(tabs: tuple[str, ...] = (), /) -> None:
    """Make the examples of these tabs, named as their folders are; or of all."""
    for tab in tabs or RECIPES:
        make_example(tab, RECIPES[tab], EXAMPLES_FOLDER / tab)


if __name__ == "__main__":
    tyro.cli(main)
