"""The first tab's results. Those of other windows are kept, so that the slider can go back to them at once."""

from dataclasses import replace

from fourd_core.progress import Progress
from fourd_core.ui.session import Session
from fourd_core.ui.video.comparison import Comparison, make_comparison
from fourd_core.ui.video.editor import MaskEditor
from fourd_core.ui.video.live import LiveRun
from fourd_core.ui.video.results import VideoInputs, VideoResult, make_result


class ResultHistory:
    def __init__(self, session: Session) -> None:
        self._session = session
        self.result: VideoResult | None = None
        self.comparison: Comparison | None = None
        """Each stays until a new one is finished, even if the inputs change."""
        self.live: LiveRun | None = None
        """Of the latest run, finished or not."""
        self._results: dict[VideoInputs, VideoResult] = {}
        self._comparisons: dict[VideoResult, Comparison] = {}

    def __contains__(self, inputs: VideoInputs) -> bool:
        return inputs in self._results

    def make(self, editor: MaskEditor, inputs: VideoInputs, progress: Progress) -> VideoResult:
        """Or bring it back, with its comparison."""
        if inputs not in self._results:
            self._show(live := LiveRun(self._session.new_folder("live"), editor.segment(inputs.trim, progress).masks))
            self._results[inputs] = make_result(editor, inputs, live, self._session, progress)
        self.result = result = self._results[inputs]
        self._show(result.live)
        self.recall_comparison(inputs)
        self._forget_others(inputs)
        return result

    def recall_comparison(self, inputs: VideoInputs) -> None:
        """If there is one of these inputs. It takes no job, so it does not wait for other visitors."""
        if result := self._results.get(inputs):
            self.comparison = self._comparisons.get(result, self.comparison)

    def compare(self, editor: MaskEditor, result: VideoResult, progress: Progress) -> Comparison:
        if result not in self._comparisons:
            self._comparisons[result] = make_comparison(result, editor.output, self.comparison, progress)
        self.comparison = self._comparisons[result]
        self._forget_others(result.inputs)
        return self.comparison

    def _show(self, live: LiveRun) -> None:
        if self.live and all(result.live is not self.live for result in self._results.values()):
            self._session.discard(self.live.folder)
        self.live = live

    def _forget_others(self, kept: VideoInputs) -> None:
        """Those that differ in more than the window, and are not on show."""
        for inputs, result in list(self._results.items()):
            alike = replace(inputs, model=replace(inputs.model, window=kept.model.window)) == kept
            if not (alike or (self.comparison and self.comparison.result is result)):
                del self._results[inputs]
                self._comparisons.pop(result, None)
                self._session.discard(result.folder)
                self._session.discard(result.live.folder)
