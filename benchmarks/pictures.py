"""Pictures: `save` against NetworkX's `spring_layout`, the report in Chromium, and both for large results."""

import resource
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Any

import click
import networkx as nx
import numpy as np
import pandas as pd
from PIL import Image
from sklearn.datasets import make_blobs

import triplet_pald as tp
from benchmarks.common import show, timed

# Each step is followed by a frame, and the gaps between frames are what a reader feels.
WATCH = """async ([steps, code]) => {
  const step = new Function("k", "canvas", "search", code);
  const [canvas, search] = ["map", "search"].map((id) => document.getElementById(id));
  const frame = () => new Promise(requestAnimationFrame).then(() => performance.now());
  const gaps = [];
  for (let k = 0, last = await frame(); k < steps; k++) {
    step(k, canvas, search);
    const now = await frame();
    gaps.push(now - last);
    last = now;
  }
  return gaps;
}"""
WHEEL = (
    "canvas.dispatchEvent(new WheelEvent('wheel', {{deltaY: {}, ctrlKey: true, clientX: 500, clientY: 400}}))"
)
GESTURES = {
    "at rest": "",
    "zoom": WHEEL.format("k % 60 < 30 ? -25 : 25"),
    "zoom, with pauses": "if (k % 30 == 0) " + WHEEL.format("k < 60 ? -100 : 100"),
    "pan": (
        "canvas.dispatchEvent(new KeyboardEvent('keydown', {key: k % 8 < 4 ? 'ArrowLeft' : 'ArrowRight'}))"
    ),
    "search": "if (k % 10 == 0) { search.value = `${k / 10 + 1}`; search.dispatchEvent(new Event('input')) }",
    "click": (
        "if (k % 10 == 0) { const items = document.querySelectorAll('#groups button[data-item]'); "
        "items[k / 10 % items.length].click() }"
    ),
    "level": "if (k % 10 == 0) document.getElementById(k < 60 ? 'coarser' : 'finer').click()",
}


def results(items: int) -> Iterator[tuple[str, tp.Result]]:
    for dimensions in (2, 64):
        points = make_blobs(items, dimensions, centers=10, random_state=0)[0]
        yield f"points in {dimensions} dimensions", tp.analyze_points(points)
    study, random = tp.Study(), np.random.default_rng(0)
    yield "no structure, 384 dimensions", tp.analyze_points(random.normal(size=(items, 384)))
    for number in range(items):
        picture = Image.fromarray(random.integers(256, size=(6, 6, 3), dtype=np.uint8)).resize((96, 96))
        picture.save(png := BytesIO(), "PNG")
        study.add_items([tp.Item(str(number), media=png.getvalue(), media_type="image/png")])
    study.collect(tp.by_vectors(points), progress=False)
    yield "images", study.analyze()


def large_result(items: int) -> tp.Result:
    """A local result of 150 unequal topics within 10 fields, with a made-up sentence for each item."""
    random = np.random.default_rng(0)
    shares = random.lognormal(0, 0.6, 150)
    topic = random.choice(150, items, p=shares / shares.sum())
    centres = 3 * random.normal(size=(10, 16))[np.arange(150) % 10] + 2 * random.normal(size=(150, 16))
    points = (centres[topic] + random.normal(size=(items, 16))).astype(np.float32)
    words = np.array(["".join(letters) for letters in random.choice(list("aeioulmnrstk"), (3000, 6))])
    chosen = np.column_stack([topic % 10, 10 + topic, random.integers(160, 3000, (items, 7))])
    return tp.analyze_points(points, method="local").with_texts([" ".join(words[row]) for row in chosen])


def frames(browser: Any, report: Path) -> Iterator[dict[str, Any]]:
    """On a laptop's screen of twice the density, drawn without a graphics card."""
    page = browser.new_page(viewport={"width": 1280, "height": 800}, device_scale_factor=2)
    page.goto(report.as_uri())
    page.wait_for_selector("#map[data-scale]")
    session = page.context.new_cdp_session(page)
    session.send("Performance.enable", {"timeDomain": "threadTicks"})

    def cpu_seconds() -> float:
        metrics = session.send("Performance.getMetrics")["metrics"]
        return float(next(metric["value"] for metric in metrics if metric["name"] == "TaskDuration"))

    for gesture, code in GESTURES.items():
        page.keyboard.press("Escape")
        page.click("#zoom-fit")
        page.wait_for_timeout(1000)
        start = cpu_seconds()
        gaps = np.array(page.evaluate(WATCH, [120, code]))
        yield {
            "gesture": gesture,
            "frames a second": 1000 / gaps.mean(),
            "longest frame, ms": gaps.max(),
            # Unlike the frames, this hardly depends on what else the machine is doing.
            "main thread's CPU, ms a frame": 1000 * (cpu_seconds() - start) / len(gaps),
        }
    page.close()


items_option: Callable[..., Any] = click.option("--items", default=2000, show_default=True)


@click.group(help=__doc__)
def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        tp.analyze_points(make_blobs(50, random_state=0)[0]).save(folder)  # imports and compiles


@main.command()
@items_option
def saving(items: int) -> None:
    """`save`, beside `spring_layout` on the same strong ties."""
    rows = []
    for name, result in results(items):
        with tempfile.TemporaryDirectory() as folder:
            row = {"items": name, "strong ties": len(result.strong_ties)}
            ours = timed(partial(result.save, folder))[0]
            theirs = timed(partial(nx.spring_layout, result.graph(), seed=0))[0]
            size = Path(folder, "report.html").stat().st_size / 1e6
            rows.append(row | {"save, s": ours, "over spring_layout": ours / theirs, "report, MB": size})
    show(f"{items:,} items", pd.DataFrame(rows))


@main.command()
@items_option
def smoothness(items: int) -> None:
    """The report's frames under each gesture, beside those of the same page at rest."""
    from playwright.sync_api import sync_playwright

    rows = []
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as folder:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for name, result in results(items):
            (report := Path(folder, "report.html")).write_bytes(result.to_html().encode())
            rows += [{"items": name, **row} for row in frames(browser, report)]
    table = pd.DataFrame(rows)
    rate = table["frames a second"]
    table.insert(3, "over that at rest", rate / rate.groupby(table["items"]).transform("first"))
    show(f"{items:,} items", table)


@main.command()
@click.option("--items", default=100_000, show_default=True)
def large(items: int) -> None:
    """Each picture and the report of a large local result, and then the report's frames."""
    from matplotlib.figure import Figure
    from playwright.sync_api import sync_playwright

    result, rows = large_result(items), []

    def drawn(plot: Callable[..., Any]) -> None:
        plot(Figure((7.2, 7.2), layout="constrained").subplots()).figure.savefig(BytesIO(), dpi=300)

    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.html")
        steps: dict[str, Callable[[], Any]] = {
            "groups, levels and strong ties": lambda: (result.group_table, result.levels, result.strong_ties),
            "layout": result.layout,
            **{
                name: partial(drawn, getattr(result, name))
                for name in ("plot", "plot_tree", "plot_depths", "plot_cohesion", "plot_distances")
            },
            "to_html": lambda: report.write_bytes(result.to_html().encode()),
        }
        for name, step in steps.items():
            start = time.process_time()
            step()
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
            rows.append({"step": name, "CPU seconds": time.process_time() - start, "peak GB so far": peak})
        show(f"{items:,} items in {len(result.group_table):,} groups", pd.DataFrame(rows))
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        show(f"The report, of {report.stat().st_size / 1e6:.1f} MB", pd.DataFrame(frames(browser, report)))


if __name__ == "__main__":
    main()
