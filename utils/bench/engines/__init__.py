"""One module for each runtime, with the functions of bench.runtime.Engine."""
