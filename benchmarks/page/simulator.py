"""How fast the simulator makes searches of ten results."""

import argparse
import tempfile
from collections.abc import Iterator

from benchmarks.harness import measured, print_table
from searchsignals.settings.simulate import SimulateSettings
from searchsignals.simulate import sample_pages, write_logs


def rows(searches: int) -> Iterator[list[object]]:
    # The last bursts are cut short, so the rate is set a little high.
    full = SimulateSettings(days=2, searches_per_minute=1.07 * searches / 2880, results_share=1)
    for name, settings in (("Logs, the defaults", SimulateSettings()), ("Logs, all with results", full)):
        with tempfile.TemporaryDirectory() as out, measured(memory=True) as cost:
            written = write_logs(out, settings)
            size_mb = sum(file.stat().st_size for file in written.logs.glob("*/*-*")) / 1e6
        yield [
            name,
            f"{written.counts['searches']:,}",
            f"{size_mb:,.0f}",
            f"{cost.seconds:.1f}",
            f"{cost.peak_mb:,.0f}",
        ]
    with measured(memory=True) as cost:
        sample_pages(searches)
    yield ["In memory", f"{searches:,}", "", f"{cost.seconds:.1f}", f"{cost.peak_mb:,.0f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    searches = 20_000 if parser.parse_args().quick else 1_000_000
    print_table(["Output", "Searches", "MB written", "Seconds", "Peak MB"], rows(searches))


if __name__ == "__main__":
    main()
