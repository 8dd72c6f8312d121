"""The one way to set up Accelerate, which fourd uses only to share work between processes."""

from datetime import timedelta

from accelerate import Accelerator, InitProcessGroupKwargs
from accelerate.state import is_initialized

from fourd_core.runtime.devices import choose_device

PROCESS_GROUP_TIMEOUT = timedelta(days=7)
"""How long processes wait for one that is still preparing data, or that was given the longest clips."""


def make_accelerator() -> Accelerator:
    """On the kind of device that `--device auto` takes, and with no mixed precision of Accelerate's own.

    Left to itself Accelerate takes MPS on a Mac, and autocasts as its config file says, whatever `--dtype` is.
    """
    group = [InitProcessGroupKwargs(timeout=PROCESS_GROUP_TIMEOUT)]
    if not is_initialized():
        return Accelerator(cpu=choose_device("auto").type == "cpu", mixed_precision="no", kwargs_handlers=group)
    accelerator = Accelerator()  # Its state is global and cannot be changed, and the calling program may have set it.
    accelerator.native_amp = False
    return accelerator
