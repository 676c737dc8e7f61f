"""Read where things are in our SVG."""

import itertools
import re


def rectangles(root):
    for box in root.iterfind(".//{*}g[@class]"):
        if "ox-box" in box.get("class") and "ox-is-frame" not in box.get("class"):
            rect = box.findall("{*}rect")[-1]
            x, y, width, height = (float(rect.get(n)) for n in ("x", "y", "width", "height"))
            yield x, y, x + width, y + height


def words(root):
    for text in root.iterfind(".//{*}text"):
        x, y, length, size = (float(text.get(n)) for n in ("x", "y", "textLength", "font-size"))
        yield x, y - 0.7 * size, x + length, y


def lines(root):
    for edge in root.iterfind(".//{*}g[@data-from]/{*}path/.."):
        numbers = list(map(float, re.findall(r"-?[\d.]+", edge.find("{*}path").get("d"))))
        yield list(zip(numbers[::2], numbers[1::2]))


def overlap(a, b):
    return a[0] < b[2] - 0.5 and b[0] < a[2] - 0.5 and a[1] < b[3] - 0.5 and b[1] < a[3] - 0.5


def assert_nothing_overlaps(root):
    boxes, labels = list(rectangles(root)), list(words(root))
    for group in (boxes, labels):
        assert not any(overlap(a, b) for a, b in itertools.combinations(group, 2))
    for (x1, y1), (x2, y2) in (pair for line in lines(root) for pair in itertools.pairwise(line)):
        piece = min(x1, x2), min(y1, y2), max(x1, x2), max(y1, y2)
        assert not any(overlap(piece, other) for other in (*boxes, *labels))
