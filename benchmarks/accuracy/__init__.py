"""Accuracy of the default fit beside other methods: `python -m benchmarks.accuracy`."""
