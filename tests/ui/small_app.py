"""`app.py`, at sizes that a test can wait for, and with stages that it can hold."""

import os
import runpy
import time
from pathlib import Path

import gradio as gr
import pytest

from fourd_core.ui.quota import visitor_quota
from fourd_core.ui.video import asset_maker, results
from tests.ui.small import shrink

UPLOADS = Path(os.environ["GRADIO_TEMP_DIR"])


def held(stage, function):
    def when_released(*arguments, **options):
        progress = options.get("progress") or arguments[-1]
        if (UPLOADS / f"hold-{stage}").exists():  # As a job does before it books a GPU.
            visitor_quota.get().renew(progress)
            (UPLOADS / "booked-with").write_text(gr.context.LocalContext.request.get().url.path)
        while (UPLOADS / f"hold-{stage}").exists():
            progress(f"Held before the {stage}", 0, None)
            time.sleep(0.1)
        return function(*arguments, **options)

    return when_released


shrink(pytest.MonkeyPatch())
asset_maker.add_rig, results.prepare_joints = held("rig", asset_maker.add_rig), held("joints", results.prepare_joints)
runpy.run_module("app", run_name="__main__")
