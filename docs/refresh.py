"""Run pages of the manual, and bring their figures and printed output up to date.

    python docs/refresh.py [PAGE ...]

A page's examples run in order. What one prints replaces the `text` block that follows it, and a PNG that one saves
replaces its namesake in docs/images. By default this does the tutorial and the worked analyses.
"""

import contextlib
import io
import re
import sys
import tempfile
from pathlib import Path

import matplotlib
from PIL import Image

DOCS = Path(__file__).resolve().parent
EXAMPLE = re.compile(r"^```python\n(?P<code>.*?)^```\n(?P<output>\n```text\n.*?^```\n)?", re.DOTALL | re.MULTILINE)


def refresh(page: Path) -> None:
    namespace = {"__name__": "example"}

    def run(example: re.Match) -> str:
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(compile(example["code"], page.name, "exec"), namespace)
        lines = "\n".join(line.rstrip() for line in printed.getvalue().splitlines())
        return f"```python\n{example['code']}```\n" + (f"\n```text\n{lines}\n```\n" if example["output"] else "")

    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        page.write_text(EXAMPLE.sub(run, page.read_text(encoding="utf-8")), encoding="utf-8")
        for figure in Path().glob("*.png"):
            # A palette makes the file a third of the size.
            Image.open(figure).convert("RGB").quantize(128).save(DOCS / "images" / figure.name, optimize=True)


if __name__ == "__main__":
    matplotlib.use("agg")
    matplotlib.rcParams["savefig.dpi"] = 80
    for page in sys.argv[1:] or [DOCS / "tutorial.md", *sorted(DOCS.glob("analyses/*.md"))]:
        refresh(Path(page).resolve())
