"""Typer commands, one file each: parse, call a pipeline, and pass its result to output.

Commands import their work lazily, so that `--help` loads no numerical library.
"""
