"""Parsing the command line, and turning an `InputError` into one sentence and exit status 2."""

import logging
import sys
from collections.abc import Sequence
from typing import Annotated, Any

import tyro
from tyro.conf import subcommand

from fourd_core import __version__
from fourd_core.cli.commands import (
    AddRig,
    Benchmark,
    Evaluate,
    Export,
    Finetune,
    Generate,
    Recognize,
    RecoverTrajectory,
)
from fourd_core.cli.setup_commands import App, Check, Doctor, Download, Publish
from fourd_core.cli.terminal import ConsoleLogHandler, console
from fourd_core.cli.train import TrainBase, TrainBody, TrainPointNet, TrainTemporal
from fourd_core.cli.train_actions import (
    TrainEncoder,
    TrainEveryday,
    TrainRecogniser,
    TrainSegmenter,
    TrainSyntheticEncoder,
)
from fourd_core.errors import InputError
from fourd_core.runtime.process import keep_freed_memory, limit_spinning

DESCRIPTION = "Video to animated 3D, and point-cloud video to actions, on a laptop. --version prints the release."

Train: Any = (
    Annotated[TrainBase, subcommand("compact")]
    | Annotated[TrainTemporal, subcommand("temporal")]
    | Annotated[TrainBody, subcommand("body")]
    | Annotated[TrainPointNet, subcommand("pointnet")]
    | Annotated[TrainEncoder, subcommand("encoder")]
    | Annotated[TrainSyntheticEncoder, subcommand("synthetic-encoder")]
    | Annotated[TrainEveryday, subcommand("everyday")]
    | Annotated[TrainRecogniser, subcommand("recogniser")]
    | Annotated[TrainSegmenter, subcommand("segmenter")]
)
Command: Any = (
    Generate
    | Annotated[RecoverTrajectory, subcommand("trajectory")]
    | Annotated[AddRig, subcommand("rig")]
    | Export
    | Finetune
    | Evaluate
    | Benchmark
    | Recognize
    | Check
    | Annotated[Train, subcommand("train", description="Train the shipped weights again, or your own.")]
    | App
    | Download
    | Doctor
    | Publish
)


def main(arguments: Sequence[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    if list(arguments) == ["--version"]:
        print(f"fourd {__version__}")
        return
    keep_freed_memory()
    limit_spinning()
    log = logging.getLogger("fourd_core")
    log.handlers, log.propagate = [ConsoleLogHandler()], False
    log.setLevel(logging.INFO)
    try:
        tyro.cli(Command, prog="fourd", description=DESCRIPTION, args=arguments).run()
    except InputError as error:
        console.print(str(error))
        sys.exit(2)
    except KeyboardInterrupt:
        console.print("Stopped. The same command will carry on from what was finished.")
        sys.exit(130)
