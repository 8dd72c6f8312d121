"""The first tab's asset and character. Each stays, with its downloads, until the one that replaces it is finished."""

from dataclasses import dataclass
from pathlib import Path

from fourd_core.pipelines.rig import add_rig
from fourd_core.progress import Progress
from fourd_core.settings import Skeleton
from fourd_core.ui.session import Session
from fourd_core.ui.video.assets import AssetDownloads, CharacterDownloads, make_asset, make_character
from fourd_core.ui.video.results import VideoResult


@dataclass(frozen=True)
class AssetResult:
    downloads: AssetDownloads
    result: VideoResult


@dataclass(frozen=True)
class CharacterResult:
    downloads: CharacterDownloads
    asset: AssetResult
    """The one whose motion it plays."""


class AssetMaker:
    def __init__(self, session: Session) -> None:
        self._session = session
        self.skeleton: Skeleton = "auto"
        self.asset: AssetResult | None = None
        self.character: CharacterResult | None = None
        self.rigging = False

    def update(self, result: VideoResult, progress: Progress) -> None:
        """Rig `result`. The character gets its motion too, if that has the same body plan."""
        asset, character = self._rig(result, progress), self.character
        plan = asset.downloads.rig.skeleton
        if character and character.asset is not asset and character.asset.downloads.rig.skeleton == plan:
            self.put_on(result, character.downloads.source, progress)

    def put_on(self, result: VideoResult, source: Path, progress: Progress) -> None:
        asset = self._rig(result, progress)
        downloads = make_character(asset.downloads, source, self._session.new_folder("character"), progress)
        if self.character:
            self._session.discard(self.character.downloads.folder)
        self.character = CharacterResult(downloads, asset)

    def _rig(self, result: VideoResult, progress: Progress) -> AssetResult:
        """The skeleton may be changed while this runs, and the last choice holds."""
        self.rigging = True
        try:
            while not ((asset := self.asset) and asset.result is result and asset.downloads.skeleton == self.skeleton):
                skeleton = self.skeleton
                rig = add_rig(result.output, progress=progress, skeleton=skeleton)
                result.live.add_character(result.output / "animation.glb", skeleton)
                downloads = make_asset(result.output, rig, self._session.new_folder("asset"), skeleton, progress)
                self.asset = AssetResult(downloads, result)
                if asset:
                    self._session.discard(asset.downloads.folder)
        finally:
            self.rigging = False
        return asset
