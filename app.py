"""The app: `python app.py`, or a Hugging Face Space. It takes the flags of `fourd app`."""

import sys

from fourd_core.cli.main import main

if __name__ == "__main__":
    main(["app", *sys.argv[1:]])
