"""toolcast straight into Jaeger and Prometheus 3. Their builds are too long for CI, so this runs only when named."""

import json
import urllib.parse

from programs import Program, Prometheus, eventually, fetch, free_address, installed
from traffic import CALLS, SPANS, send_run


def test_jaeger_finds_a_trace_by_its_category(programs):
    intake, search = free_address(), free_address()
    query = {"storage": {"traces": "memory"}, "http": {"endpoint": search}, "grpc": {"endpoint": free_address()}}
    config = {
        "receivers": {"otlp": {"protocols": {"grpc": {"endpoint": intake}}}},
        "exporters": {"jaeger_storage_exporter": {"trace_storage": "memory"}},
        "extensions": {
            "jaeger_storage": {"backends": {"memory": {"memory": {"max_traces": 100}}}},
            "jaeger_query": query,
        },
        "service": {
            "extensions": ["jaeger_storage", "jaeger_query"],
            "pipelines": {"traces": {"receivers": ["otlp"], "exporters": ["jaeger_storage_exporter"]}},
            "telemetry": {"metrics": {"level": "none"}},
        },
    }
    jaeger = Program(
        programs, [installed("jaeger"), "--config", programs.write(config)], {"OTEL_TRACES_SAMPLER": "always_off"}
    )
    jaeger.wait_for(search, "/api/services")
    toolcast = programs.toolcast({}, "--export-grpc", f"http://{intake}")

    def turned_down_metrics():
        assert 'reason="unsupported"' in fetch(toolcast.admin, "/metrics")[1]

    def traces(category):
        parameters = urllib.parse.urlencode({"service": "ops", "tags": json.dumps({"toolcast.category": category})})
        found = json.loads(fetch(search, f"/api/traces?{parameters}")[1])["data"]
        return [(trace["traceID"].zfill(32), len(trace["spans"])) for trace in found]

    eventually(turned_down_metrics)
    trace_id = send_run(toolcast, "grpc")
    assert traces("constraint_error") == [(trace_id, SPANS)]
    assert traces("name_error") == []


def test_prometheus_3_takes_pushed_metrics_as_it_scrapes_them(programs):
    pushed = Prometheus(programs, {}, "--web.enable-otlp-receiver", binary=installed("prometheus3"))
    exporter = {"endpoint": f"http://{pushed.address}/api/v1/otlp", "protocol": "http", "signals": ["metrics"]}
    toolcast = programs.toolcast({"exporters": [exporter]})
    send_run(toolcast, "grpc")
    scraped = programs.scraper({"toolcast": [toolcast.admin]})

    def alike():
        assert pushed.number("sum(toolcast_calls_total)") == len(CALLS)
        assert pushed.toolcast_series() == scraped.toolcast_series()

    eventually(alike)
