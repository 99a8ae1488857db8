"""Times the page in Chromium: its first tiles, the whole house, and its frames under a storm of events.

The hub is a process of its own. Frames are timed with the page as it opens, and again with 2,000 tiles drawn.
"""

import argparse
import asyncio
import json
import math
import statistics
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

import uvloop

from adapters.larnitech.simulator import LarnitechSimulator, generate_home
from tests.support.house import spawned_house
from tests.web.browser import PHONE, chromium

TICK = 0.02
MAX_DRAWN = 2000
VISITS = 5
_MOMENT_OF = """([selector, count]) => new Promise((done) => {
  const look = () => (document.querySelectorAll(selector).length >= count ? done(performance.now()) : again());
  const again = () => requestAnimationFrame(look);
  look();
})"""
_FRAMES = """async (ms) => {
  const frame = () => new Promise(requestAnimationFrame);
  const gaps = [];
  let repaints = 0;
  const watcher = new MutationObserver((changes) => (repaints += changes.length));
  watcher.observe(document.querySelector(".rooms"), { childList: true, subtree: true });
  for (let last = await frame(), end = last + ms; last < end; last += gaps.at(-1)) gaps.push((await frame()) - last);
  watcher.disconnect();
  return [gaps, repaints];
}"""


async def storm(sim, rate):
    probes = cycle(addr for addr, record in sim.records.items() if record["type"] == "temperature-sensor")
    while True:
        for addr in islice(probes, round(rate * TICK)):
            sim.push(addr, {"state": round((sim.status(addr)["state"] + 0.1) % 40, 1)})
        await asyncio.sleep(TICK)


async def frames(page, sim, options):
    storming = asyncio.create_task(storm(sim, options.rate))
    gaps, repaints = await page.evaluate(_FRAMES, options.seconds * 1000)
    storming.cancel()
    return {
        "tiles": await page.locator(".tile").count(),
        "tile_updates_per_s": round(repaints / options.seconds),
        "frame_median_ms": round(statistics.median(gaps), 1),
        "frame_p95_ms": round(statistics.quantiles(gaps, n=20)[-1], 1),
        "frame_worst_ms": round(max(gaps), 1),
    }


async def measure(browser, size, folder, options):
    async with (
        LarnitechSimulator(generate_home(size)) as sim,
        spawned_house(folder, {"larnitech": {"villa": sim.table()}}) as house,
    ):
        await house.call("find_entities", query="spots")
        first_tiles, all_rooms, page = [], [], None
        for _ in range(VISITS):
            if page:
                await page.close()
            page = await browser.new_page(viewport=PHONE)  # With an empty cache, and not signed in.
            await page.goto(f"{house.url}/#token={house.token}", wait_until="commit")
            first_tiles.append(await page.evaluate(_MOMENT_OF, [".tile", 1]))
            all_rooms.append(await page.evaluate(_MOMENT_OF, ["option", math.ceil(size / 20) + 1]))
        figures = {
            "entities": size,
            "first_tiles_ms": round(statistics.median(first_tiles)),
            "first_tiles_worst_ms": round(max(first_tiles)),
            "all_rooms_ms": round(statistics.median(all_rooms)),
        }
        started = time.perf_counter()
        await page.get_by_role("searchbox").fill("kitchen spots")
        await page.evaluate(_MOMENT_OF, [".tally:not(:empty)", 1])
        figures["search_ms"] = round((time.perf_counter() - started) * 1e3)
        await page.goto(house.url)
        await page.evaluate(_MOMENT_OF, ["option", math.ceil(size / 20) + 1])
        figures["storm"] = await frames(page, sim, options)
        while await page.locator(".tile").count() < min(size, MAX_DRAWN):
            await page.evaluate("scrollTo(0, document.body.scrollHeight)")
        figures["storm_scrolled"] = await frames(page, sim, options)
        await page.close()
        return figures


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--entities", type=int, nargs="+", default=[2000, 20_000])
    parser.add_argument("--rate", type=int, default=2000, help="Events a second that the storm aims for.")
    parser.add_argument("--seconds", type=float, default=5)
    options = parser.parse_args()
    async with chromium() as browser:
        for size in options.entities:
            with tempfile.TemporaryDirectory() as folder:
                print(json.dumps(await measure(browser, size, Path(folder), options)), flush=True)


if __name__ == "__main__":
    uvloop.run(main())
