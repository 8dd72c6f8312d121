"""The first tab's asset and character. Each stays, with its downloads, until the one that replaces it is finished."""

from pathlib import Path

from fourd_core.pipelines.rig import add_rig
from fourd_core.progress import Progress
from fourd_core.settings import Skeleton
from fourd_core.ui.session import Session
from fourd_core.ui.video.assets import (
    AssetDownloads,
    CharacterDownloads,
    make_asset,
    make_character,
    write_slow_download,
)
from fourd_core.ui.video.comparison import Comparison
from fourd_core.ui.video.results import VideoResult


class AssetMaker:
    def __init__(self, session: Session) -> None:
        self._session = session
        self.skeleton: Skeleton = "auto"
        self.asset: AssetDownloads | None = None
        self.character: CharacterDownloads | None = None
        self._assets: dict[VideoResult, AssetDownloads] = {}
        """The latest of each result, which is the rig that its folder holds."""

    def update(self, result: VideoResult, progress: Progress) -> None:
        """Rig `result`. The character gets its motion too, if that has the same body plan."""
        asset, character = self._rig(result, progress), self.character
        if character and character.asset is not asset and character.asset.rig.skeleton == asset.rig.skeleton:
            self.put_on(result, character.source, progress)

    def put_on(self, result: VideoResult, source: Path, progress: Progress) -> None:
        asset = self._rig(result, progress)
        downloads = make_character(asset, source, self._session.new_folder("character"), progress)
        if self.character:
            self._session.discard(self.character.folder)
        self.character = downloads

    def finish_downloads(self, comparison: Comparison, progress: Progress) -> None:
        """Those of the compared result. Other visitors' jobs go first."""
        while (asset := self.asset) and asset.result is comparison.result and asset.pending:
            self._session.give_way(progress)
            write_slow_download(asset, comparison, progress)

    def _rig(self, result: VideoResult, progress: Progress) -> AssetDownloads:
        """The skeleton may be changed while this runs, and the last choice holds."""
        while not ((asset := self._assets.get(result)) and asset.skeleton == self.skeleton):
            skeleton = self.skeleton
            rig = add_rig(result.output, progress=progress, skeleton=skeleton)
            self._assets[result] = make_asset(result, rig, self._session.new_folder("asset"), skeleton)
            if asset:
                self._session.discard(asset.folder)
            self.asset = self._assets[result]
        self.asset = asset
        for forgotten in [each for each in self._assets if not each.folder.exists()]:
            self._session.discard(self._assets.pop(forgotten).folder)
        return asset
