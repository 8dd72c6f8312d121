import ast
import re
from itertools import accumulate
from pathlib import Path

ROOT = Path(__file__).parents[1]


def defines(path, dotted):
    nodes = ast.parse(path.read_text(encoding="utf-8")).body if path.is_file() else []
    for name in dotted.split("."):
        nodes = next((node.body for node in nodes if getattr(node, "name", None) == name), [])
    return bool(nodes)


def test_every_function_and_test_that_the_papers_page_names_exists():
    page = (ROOT / "docs" / "papers.md").read_text(encoding="utf-8")
    paths, names = zip(*re.findall(r"`([\w/]+\.py)?::([\w.]+)`", page), strict=True)
    references = list(zip(accumulate(paths, lambda before, path: path or before), names, strict=True))
    assert len(references) == page.count("::") > 0
    folders = {False: ROOT / "fourd_core", True: ROOT / "tests"}
    assert [(path, name) for path, name in references if not defines(folders["test_" in path] / path, name)] == []
