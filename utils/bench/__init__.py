"""Times linked bundles against baseline runtimes; see docs/benchmark.md."""

import zoo  # noqa: F401  Sets environment variables that the baselines read on import.
