"""The output folder: its report, its cache of finished stages, their stores and its lock."""
