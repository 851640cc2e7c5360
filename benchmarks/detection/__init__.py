"""Streams, detectors and scoring for `bench_detection`."""
