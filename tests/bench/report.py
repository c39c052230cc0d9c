"""Times how long the HTML report of a long trace takes to open, beside an empty page.

    python3 report.py [OPS]

Each time is from the navigation to the first frame that is drawn after the page has loaded. A cold
one is of the first page in a new browser, and a warm one of the same page again.
"""

import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "support"))
from browser import Browser  # noqa: E402
from diff import lengthen, spoil_second_half  # noqa: E402
from harness import TORCH2, TRAIN, opsum, record  # noqa: E402

ROUNDS = 5
DRAWN = "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"


def write_pages(folder, ops):
    a, b = folder / "a.db", folder / "b.db"
    pages = {name: folder / f"{name}.html" for name in ("empty", "diff", "show")}
    record(a, TORCH2, TRAIN, "mlp", "--steps", 5)
    lengthen(a, ops)
    shutil.copyfile(a, b)
    spoil_second_half(b)
    pages["empty"].write_text("<!doctype html><title>Empty</title>")
    opsum("diff", a, b, "--html", pages["diff"], status=1)
    opsum("show", a, "--html", pages["show"])
    return pages


def seconds_to_open(browser, page):
    start = time.perf_counter()
    browser.open(page)
    browser.evaluate(DRAWN)
    seconds = time.perf_counter() - start
    assert browser.complaints() == []
    return seconds


def cold_and_warm(page):
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        browser = Browser(profile)
        try:
            return seconds_to_open(browser, page), seconds_to_open(browser, page)
        finally:
            browser.close()


def print_times(pages):
    rounds = [{name: cold_and_warm(page) for name, page in pages.items()} for _ in range(ROUNDS)]
    print(f"page      MB  cold s  (worst)  warm s   medians of {ROUNDS}")
    for name, page in pages.items():
        cold, warm = zip(*(times[name] for times in rounds), strict=True)
        print(
            f"{name:6} {page.stat().st_size / 1e6:5.1f} {statistics.median(cold):7.2f}"
            f" {max(cold):8.2f} {statistics.median(warm):7.2f}"
        )


def main():
    with tempfile.TemporaryDirectory() as folder:
        print_times(write_pages(Path(folder), int(sys.argv[1]) if sys.argv[1:] else 1_000_000))


if __name__ == "__main__":
    main()
