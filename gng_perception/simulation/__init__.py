"""Made-up scenes and inputs for the demo, the tests and the benchmarks."""
