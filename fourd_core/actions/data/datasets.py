"""Labelled recordings: six public data sets in their own layouts, or a sub-folder for each class."""

import csv
import logging
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

import h5py
import numpy as np

from fourd_core.actions.data.axes import convert_axes
from fourd_core.actions.data.depth import Depth, unproject_depth
from fourd_core.actions.data.depth_images import clean_depth, read_depth
from fourd_core.actions.data.recordings import (
    FPS,
    Recording,
    is_colour_video,
    is_recording,
    make_recording,
    read_recording,
)
from fourd_core.errors import InputError, reading
from fourd_core.formats.images import list_files
from fourd_core.formats.lazy import LazySequence
from fourd_core.formats.sequences import list_entries
from fourd_core.formats.video import decode_video
from fourd_core.settings import Layout, RecordingSettings

NTU_TRAINING_PEOPLE = {1, 2, 4, 5, 8, 9, 13, 14, 15, 16, 17, 18, 19, 25, 27, 28, 31, 34, 35, 38}
NTU_FOCAL, SHREC_FOCAL, NVGESTURE_FOCAL = 280.0, 463.889, 224.502
NVGESTURE_BLACK = 16
"""Grey levels up to this are no reading: compression leaves noise in the black background."""
HOI4D_CLASSES, HOI4D_FPS = 19, 7.5

log = logging.getLogger(__name__)

RecordingReader = Callable[[RecordingSettings, int], Recording]
"""Takes the settings and the points to keep of each frame."""


@dataclass(frozen=True)
class LabelledRecording:
    path: Path
    read: RecordingReader
    label: int | tuple[int, ...]
    """A class, or one for each frame."""
    subject: int | None = None
    test: bool = False
    part: int = 0
    """Which of the recordings in `path`, where it has several."""

    def labels_at(self, frames: np.ndarray) -> np.ndarray:
        return np.array(self.label)[frames] if isinstance(self.label, tuple) else np.full(len(frames), self.label)


@dataclass(frozen=True)
class ActionDataset:
    classes: tuple[str, ...]
    examples: tuple[LabelledRecording, ...]


def open_dataset(folder: Path, layout: Layout) -> ActionDataset:
    """Lists the recordings, and reads none."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder.")
    if layout == "folders":
        return _class_folders(folder)
    with reading(folder, f"a data set in the {layout} layout", ValueError, LookupError):
        examples = tuple(LAYOUTS[layout](folder))
        names = _action_names(folder)
    if not examples:
        raise InputError(f"{folder} holds no recordings in the {layout} layout.")
    count = HOI4D_CLASSES if layout == "hoi4d" else 1 + max(int(np.max(example.label)) for example in examples)
    return ActionDataset(tuple(names.get(number, f"action {number}") for number in range(1, count + 1)), examples)


def _class_folders(folder: Path) -> ActionDataset:
    classes = {entry.name: _class_recordings(entry) for entry in list_entries(folder) if entry.is_dir()}
    if empty := [name for name, paths in classes.items() if not paths]:
        raise InputError(f"{folder / empty[0]} holds no recordings.")
    if not classes:
        raise InputError(f"{folder} needs a sub-folder of recordings for each class.")
    labelled = ((label, path) for label, paths in enumerate(classes.values()) for path in paths)
    return ActionDataset(
        tuple(classes), tuple(LabelledRecording(path, partial(read_recording, path), n) for n, path in labelled)
    )


def _class_recordings(folder: Path) -> list[Path]:
    """A video beside depth recordings is a preview of one, and is left out."""
    entries = list_entries(folder)
    return list(filter(is_recording, entries)) or list(filter(is_colour_video, entries))


def _action_names(folder: Path) -> dict[int, str]:
    if not (folder / "index.csv").is_file():
        return {}
    with (folder / "index.csv").open(encoding="utf-8-sig", newline="") as file:
        return {int(row["action"]): row["action_name"] for row in csv.DictReader(file)}


def _named_files(is_test: Callable[[int], bool], folder: Path) -> Iterator[LabelledRecording]:
    """MSR-Action3D and UTD-MHAD, named by action, subject and trial."""
    for path in list_entries(folder / "depth" if (folder / "depth").is_dir() else folder):
        if match := re.fullmatch(r"a(\d+)_s(\d+)_[et]\d+_s?depth\.(mat|npz|bin)", path.name):
            yield LabelledRecording(
                path, partial(read_recording, path), int(match[1]) - 1, int(match[2]), is_test(int(match[2]))
            )


def _unsegmented_reader(depths: Callable[[], Iterable[Depth]], focal: float, path: Path) -> RecordingReader:
    """For data sets whose usual protocol keeps every pixel that has a reading."""

    def read(settings: RecordingSettings, pool: int) -> Recording:
        clouds = (unproject_depth(clean_depth(depth), settings.focal or focal) for depth in depths())
        return make_recording(clouds, settings.fps or FPS, path, pool)

    return read


def _depth_pngs(folder: Path) -> LazySequence[np.ndarray]:
    return LazySequence(read_depth, list_files(folder, {".png"}, "depth PNGs"))


def _ntu(folder: Path) -> Iterator[LabelledRecording]:
    for path in list_entries(folder):
        if match := re.fullmatch(r"S\d{3}C\d{3}P(\d{3})R\d{3}A(\d{3})", path.name):
            read, person = _unsegmented_reader(partial(_depth_pngs, path), NTU_FOCAL, path), int(match[1])
            yield LabelledRecording(path, read, int(match[2]) - 1, person, person not in NTU_TRAINING_PEOPLE)


def _hoi4d(folder: Path) -> Iterator[LabelledRecording]:
    """Files named test… or val… are the test set. Clips are centred when they are sampled, so `center` goes unread."""

    def read(path: Path, part: int, settings: RecordingSettings, pool: int) -> Recording:
        with reading(path, "HDF5"), h5py.File(path) as file:
            return make_recording(convert_axes(file["pcd"][part], settings.axes), settings.fps or HOI4D_FPS, path, pool)

    for path in (path for path in list_entries(folder) if path.suffix == ".h5"):
        with reading(path, "HDF5"), h5py.File(path) as file:
            labels = file["label"][:].astype(int).tolist() if "label" in file else []
        if not labels:
            log.warning("%s has no labels, so it is neither trained on nor scored.", path)
        for part, label in enumerate(labels):
            yield LabelledRecording(
                path, partial(read, path, part), tuple(label), None, path.name.startswith(("test", "val")), part
            )


def _nvgesture(folder: Path) -> Iterator[LabelledRecording]:
    def depths(video: Path, start: int, stop: int) -> Iterator[Depth]:
        """Nearer is brighter."""
        greys = (pixels()[..., 0] for _, pixels in islice(decode_video(video, lambda _: None), start, stop))
        return (np.where(grey > NVGESTURE_BLACK, 255 - grey, 0) for grey in greys)

    for split in ("train", "test"):
        for listing in sorted(folder.glob(f"*{split}*.lst"))[-1:]:
            for line in filter(str.strip, listing.read_text(encoding="utf-8-sig").splitlines()):
                fields = dict(field.split(":", 1) for field in line.split())
                name, start, stop = fields["depth"].split(":")
                video = folder / fields["path"] / f"{name}.avi"
                read = _unsegmented_reader(partial(depths, video, int(start), int(stop)), NVGESTURE_FOCAL, video)
                subject = re.search(r"subject(\d+)", fields["path"])
                yield LabelledRecording(
                    video, read, int(fields["label"]) - 1, subject and int(subject[1]), split == "test"
                )


def _shrec(column: int, folder: Path) -> Iterator[LabelledRecording]:
    def hand_depths(path: Path) -> Iterator[Depth]:
        """Each frame masked to the hand's bounding box. The list's last four columns are x, y, width and height."""
        with reading(listing := path / "general_informations.txt", "a list of boxes", ValueError):
            boxes = np.loadtxt(listing, ndmin=2)[:, -4:].astype(int).clip(0)
        for depth, (x, y, width, height) in zip(_depth_pngs(path), boxes, strict=False):
            hand = np.zeros_like(depth)
            hand[y : y + height, x : x + width] = depth[y : y + height, x : x + width]
            yield hand

    for split in ("train", "test"):
        for row in np.loadtxt(folder / f"{split}_gestures.txt", int, ndmin=2).tolist():
            path = folder / "gesture_{}/finger_{}/subject_{}/essai_{}".format(*row)
            read = _unsegmented_reader(partial(hand_depths, path), SHREC_FOCAL, path)
            yield LabelledRecording(path, read, row[column] - 1, row[2], split == "test")


LAYOUTS: dict[Layout, Callable[[Path], Iterable[LabelledRecording]]] = {
    "msr": partial(_named_files, lambda subject: subject > 5),
    "utd": partial(_named_files, lambda subject: subject % 2 == 0),
    "ntu": _ntu,
    "hoi4d": _hoi4d,
    "nvgesture": _nvgesture,
    "shrec14": partial(_shrec, 4),
    "shrec28": partial(_shrec, 5),
}
