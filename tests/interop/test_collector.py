"""toolcast before and behind a real Collector."""

import json

import pytest

from programs import Collector, eventually, free_address
from traffic import CALLS, SPANS, send_run


def backend(programs):
    """A Collector that writes spans to a file, and serves the metrics that are pushed to it."""
    spans, metrics = programs.folder / "spans.jsonl", free_address()
    pipelines = {
        "traces": {"receivers": ["otlp"], "exporters": ["file"]},
        "metrics": {"receivers": ["otlp"], "exporters": ["prometheus"]},
    }
    exporters = {"file": {"path": str(spans)}, "prometheus": {"endpoint": metrics}}
    collector = Collector(programs, {"exporters": exporters, "service": {"pipelines": pipelines}})
    collector.spans, collector.metrics = spans, metrics
    return collector


def plain(value):
    ((kind, inner),) = value.items()
    return [plain(item) for item in inner["values"]] if kind == "arrayValue" else inner


def assert_judged(collector, trace_id):
    collector.stop()
    resources = [
        item for line in collector.spans.read_text().splitlines() for item in json.loads(line)["resourceSpans"]
    ]
    spans = [span for resource in resources for scope in resource["scopeSpans"] for span in scope["spans"]]
    assert [span["traceId"] for span in spans] == [trace_id] * SPANS
    attributes = [{pair["key"]: plain(pair["value"]) for pair in span["attributes"]} for span in spans]
    calls = [found for found in attributes if "gen_ai.tool.call.result" in found]
    assert [call["gen_ai.tool.call.result"] for call in calls] == [result for _, result in CALLS]
    keys = ["toolcast.outcome", "toolcast.category", "toolcast.undeclared"]
    assert [[call.get(key) for key in keys] for call in calls] == [
        ["schema_violation", "type_error", None],
        ["success", None, ["/dry_run"]],
        ["execution_failure", "constraint_error", None],
    ]


@pytest.mark.parametrize("compression", ["none", "gzip"])
@pytest.mark.parametrize("protocol", ["grpc", "http"])
def test_sdk_to_toolcast_to_collector(programs, protocol, compression):
    collector = backend(programs)
    exporter = {"endpoint": f"http://{getattr(collector, protocol)}", "protocol": protocol, "compression": compression}
    toolcast = programs.toolcast({"exporters": [exporter]})
    assert_judged(collector, send_run(toolcast, protocol))


@pytest.mark.parametrize(("protocol", "options"), [("grpc", {}), ("http", {}), ("http", {"encoding": "json"})])
def test_collector_to_toolcast(programs, protocol, options):
    collector = backend(programs)
    toolcast = programs.toolcast({}, "--export-grpc", f"http://{collector.grpc}")
    # It compresses by default. With no queue, the SDK is answered once the last Collector has the span.
    exporter = {"endpoint": f"http://{getattr(toolcast, protocol)}", "tls": {"insecure": True}}
    exporter |= {"sending_queue": {"enabled": False}} | options
    pipelines = {"traces": {"receivers": ["otlp"], "exporters": [f"otlp_{protocol}"]}}
    front = Collector(programs, {"exporters": {f"otlp_{protocol}": exporter}, "service": {"pipelines": pipelines}})
    assert_judged(collector, send_run(front, protocol))


def test_pushed_metrics_have_the_names_labels_and_values_of_scraped_ones(programs):
    collector = backend(programs)
    toolcast = programs.toolcast({}, "--export-grpc", f"http://{collector.grpc}")
    send_run(toolcast, "grpc")
    prometheus = programs.scraper({"scraped": [toolcast.admin], "pushed": [collector.metrics]})

    def alike():
        assert prometheus.number('sum(toolcast_calls_total{job="pushed"})') == len(CALLS)
        assert prometheus.number('sum(toolcast_recovery_attempts_count{job="pushed"})') == 1
        assert prometheus.toolcast_series("pushed") == prometheus.toolcast_series("scraped")

    eventually(alike)
