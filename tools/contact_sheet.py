"""Write one page with the default figure of each model in some folders, light and dark."""

import argparse
import html
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from sphinx_onnx import Error, draw

_STYLE = """
section { display: flex; flex-wrap: wrap; align-items: start; gap: 24px; padding: 16px }
#dark { background: #16181b; color: #e9ecef }
body, figure { margin: 0 }
figcaption { font: bold 14px sans-serif }
"""


def figure(path: Path, theme: str) -> str:
    try:
        content = draw(path, theme=theme).svg
    except Error as error:
        content = html.escape(str(error))
    return f"<figure><figcaption>{html.escape(path.stem)}</figcaption>{content}</figure>"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("-o", "--output", type=Path, default=Path("sheet.html"))
    arguments = parser.parse_args()
    paths = [path for folder in arguments.folders for path in sorted(folder.rglob("*.onnx"))]
    page = f'<!doctype html><meta charset="utf-8"><title>Figures</title><style>{_STYLE}</style>'
    with ThreadPoolExecutor() as pool:
        for theme in ("light", "dark"):
            figures = pool.map(figure, paths, [theme] * len(paths))
            page += f'<section id="{theme}">{"".join(figures)}</section>'
    arguments.output.write_text(page, encoding="utf-8")
    print(f"Open {arguments.output}")


if __name__ == "__main__":
    main()
