"""Pipeline health: what toolcast received, exported, refused and dropped."""

from grafana_foundation_sdk.builders import timeseries
from grafana_foundation_sdk.models import dashboard

from frame import Panels, assemble, label_variable
from panels import HALF, THIRD, lines, listing, number, over_time
from promql import WHOLE_RANGE, Count

OF_INSTANCE = 'instance=~"$instance"'
BUILD_INFO = f"toolcast_pipeline_build_info{{{OF_INSTANCE}}}"
# The reason for logs and metrics that a backend for traces alone turned down.
UNSUPPORTED = "unsupported"


def count(name: str, matchers: str = "") -> Count:
    return Count(f"pipeline_{name}_total", matchers, OF_INSTANCE)


def flow(title: str, description: str, counted: Count, by: list[str], width: int = HALF) -> timeseries.Panel:
    legend = " ".join("{{" + label + "}}" for label in by)
    return lines(title, description, over_time(counted.per_second(", ".join(by)), legend), "cps", width).no_value(
        "None"
    )


def total(title: str, description: str, counted: Count) -> Panels:
    return [number(title, description, counted.over(WHOLE_RANGE), "short", width=6).decimals(0).no_value("0")]


def summary() -> Panels:
    return [
        number("Replicas", "The processes that report metrics now.", f"count({BUILD_INFO})", "short", width=6),
        *total("Spans received", "Spans received in the time range.", count("received", 'telemetry="traces"')),
        *total("Requests refused", "Requests that were not acknowledged in the time range.", count("refused")),
        *total(
            "Items lost",
            "Spans, log records and metrics that were dropped, but for signals that no backend is meant to take.",
            count("dropped", f'reason!="{UNSUPPORTED}", exporter!=""'),
        ),
    ]


def delivery() -> Panels:
    return [
        flow("Received", "Spans, log records and metrics that arrived.", count("received"), ["telemetry"]),
        flow("Exported", "What each backend took.", count("exported"), ["exporter", "telemetry"]),
        flow("Refused", "Requests that were not acknowledged, by reason.", count("refused"), ["reason", "telemetry"]),
        flow(
            "Dropped",
            f"What will never reach a backend. The reason {UNSUPPORTED} only means that it takes no such signal.",
            count("dropped"),
            ["exporter", "reason", "telemetry"],
        ),
    ]


def load() -> Panels:
    queued = over_time(f"sum by (exporter) (toolcast_pipeline_queue_bytes{{{OF_INSTANCE}}})", "{{exporter}}")
    open_runs = over_time(f"sum by (instance) (toolcast_pipeline_open_runs{{{OF_INSTANCE}}})", "{{instance}}")
    early = "Runs judged before their end for lack of memory; if there are any, raise limits.memory."
    return [
        lines("Queued", "Acknowledged telemetry that waits for a backend.", queued, "bytes", THIRD),
        lines("Open runs", "Runs that have not settled yet.", open_runs, "short", THIRD),
        flow("Runs settled early", early, count("settled_early"), ["instance"], THIRD),
    ]


def faults() -> Panels:
    versions = [("Replicas", f"count by (version) ({BUILD_INFO})", "short")]
    return [
        flow("Rule errors", "Calls on which a rule could not be evaluated.", count("rule_errors"), ["rule"], THIRD),
        flow(
            "Internal errors",
            "Faults that cost no telemetry; the log has the cause.",
            count("errors"),
            ["reason"],
            THIRD,
        ),
        listing("Versions", "The versions of toolcast that are running.", {"version": "Version"}, versions, THIRD),
    ]


def build() -> dashboard.Dashboard:
    rows = {"Summary": summary(), "Delivery": delivery(), "Load": load(), "Faults": faults()}
    variables = [label_variable("instance", "instance", "toolcast_pipeline_build_info")]
    return assemble("health", "Pipeline health", "Whether telemetry gets through toolcast.", variables, rows)
