"""What /metrics reports."""

import time

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

_SECONDS = (0.0002, 0.0005, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 20)
_STAGES = ("queue", "decode", "find", "landmarks", "encode")


class Metrics:
    """Labels take only values from fixed sets, so no request can add a series."""

    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)

        def gauge(name: str, meaning: str, *labels: str) -> Gauge:
            return Gauge(name, meaning, labels, "canthus", registry=registry)

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(name, meaning, labels, "canthus", registry=registry)

        def histogram(name: str, meaning: str, label: str) -> Histogram:
            return Histogram(name, meaning, [label], "canthus", registry=registry, buckets=_SECONDS)

        self.requests = counter("requests", "Answered requests.", "call", "status")
        self.request_seconds = histogram("request_seconds", "From request to answer.", "call")
        stages = histogram("stage_seconds", "Each step of a detection.", "stage")
        self.stages = {stage: stages.labels(stage) for stage in _STAGES}
        self.images = counter("images", "Images and frames that were searched or fitted.")
        self.faces = counter("faces", "Faces that were returned.")
        self.waiting = gauge("detections_waiting", "Detections in the queue.")
        self.running = gauge("detections_running", "Detections that have a thread.")
        self.streams = gauge("streams", "Open tracking WebSockets.")
        self.models = gauge("loaded_models", "Versions in memory.")
        self.jobs = gauge("jobs", "All servers' jobs.", "state")
        self.database_up = gauge("database_up", "Whether the job database answered this scrape.")


class Stopwatch:
    """Call it with the name of the stage that has just ended."""

    def __init__(self, metrics: Metrics, start: float) -> None:
        self._metrics, self._start = metrics, start

    def __call__(self, stage: str) -> None:
        before, self._start = self._start, time.perf_counter()
        self._metrics.stages[stage].observe(self._start - before)

    def found(self, faces: int) -> None:
        self("landmarks")
        self._metrics.images.inc()
        self._metrics.faces.inc(faces)
