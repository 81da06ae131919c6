"""The manuscript of a result: its content, and its Word and LaTeX files."""
