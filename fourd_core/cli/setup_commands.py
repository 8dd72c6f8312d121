"""The commands that set fourd up, serve it and publish it."""

import os
from dataclasses import asdict, dataclass
from typing import Annotated

from tyro.conf import Positional, arg

from fourd_core.cli.terminal import progress_bars
from fourd_core.settings import Dtype, GenerateSettings


@dataclass(frozen=True)
class Download:
    """Fetch the models that this machine will use, so that it needs no network afterwards."""

    triposg: bool = False
    """Also TripoSG (7.9 GB). Once `fourd check` has passed, it is the default on a large GPU."""
    rembg: bool = False
    """Also the model of --segmenter rembg (176 MB)."""

    def run(self) -> None:
        from fourd_core.cli.doctor import download

        with progress_bars() as progress:
            locations = list(download(self.triposg, self.rembg, progress))
        print(*locations, sep="\n")


@dataclass(frozen=True)
class Doctor:
    """Say what this machine can run, and why."""

    def run(self) -> None:
        from fourd_core.cli.doctor import describe_machine, diagnostics

        print(describe_machine(), end="\n\n")
        print(*diagnostics(), sep="\n")


@dataclass(frozen=True)
class Publish:
    """Put the app on a Hugging Face Space, from a clone."""

    space: Annotated[Positional[str], arg(metavar="OWNER/NAME")]
    """The Space to make or update."""
    dry_run: bool = False
    """Only list the files. This needs no account and no network."""
    private: bool = False
    """Make a new Space private."""
    hardware: str | None = None
    """The Hub's name for it, such as zero-a10g for ZeroGPU. Some cost money."""

    def run(self) -> None:
        from fourd_core.cli.publish import publish, space_files

        files = space_files(self.space)
        if self.dry_run:
            print(*files, sep="\n")
        sent = f"{len(files)} files ({sum(file.stat().st_size for file in files) / 1e6:.0f} MB)"
        address = self.space if self.dry_run else publish(self.space, self.private, self.hardware)
        print(f"{'Would send' if self.dry_run else 'Sent'} {sent} to {address}")


@dataclass(frozen=True)
class Check:
    """Check a backbone's weights: make one frame of the demo horse, and score it against the truth."""

    backbone: str = "triposg"
    """triposg, compact, or a folder with either's weights."""
    steps: int | None = GenerateSettings.steps
    """Sampling steps; the backbone's own number if not given."""
    device: str = GenerateSettings.device
    """auto, cpu, cuda, cuda:1 and so on."""
    dtype: Dtype = GenerateSettings.dtype
    """The models' precision."""

    def run(self) -> None:
        from fourd_core.cli.check import check_backbone

        check_backbone(**asdict(self))


@dataclass(frozen=True)
class App:
    """Open the app in a browser."""

    host: str | None = None
    """The address to listen on; this machine only, if not given."""
    port: int | None = None
    """The first free one from 7860, if not given."""
    share: bool = False
    """Also make a public link through Gradio."""

    def run(self) -> None:
        os.environ.update(GRADIO_ANALYTICS_ENABLED="False", HF_HUB_DISABLE_TELEMETRY="1")
        from fourd_core.ui.app import launch

        launch(self.host, self.port, self.share)
