"""Every panel and rule on a real Prometheus, fed by the demo through the Compose stack's toolcast."""

import json
import re
import signal
import time
from types import SimpleNamespace

import pytest

from programs import DEPLOY, TOOLCAST, Programs, eventually, fetch, read_yaml, run
from traffic import send_demo

BOARDS = {path.stem: json.loads(path.read_text()) for path in sorted((DEPLOY / "grafana/dashboards").glob("*.json"))}
PANELS = {
    f"{name}: {panel['title']}": panel
    for name, board in BOARDS.items()
    for panel in board["panels"]
    if panel["type"] != "row"
}
GROUPS = [group for path in (DEPLOY / "prometheus/rules").glob("*.yaml") for group in read_yaml(path)["groups"]]
# By their key in `toolcast report`.
RECORDED_RATES = {
    "initial_schema_correctness": "toolcast_initial_schema_correctness:ratio1h",
    "coverage": "toolcast_coverage:ratio1h",
    "parameter_drift_rate": "toolcast_parameter_drift:ratio1h",
    "logical_error_rate": "toolcast_logical_error:ratio1h",
    "recovery_rate": "toolcast_recovery:ratio1h",
    "mean_attempts_to_recovery": "toolcast_attempts_to_recovery:mean1h",
}
# These read 0 once the demo has been counted.
AT_REST = "settled_early|queue_bytes|open_runs|drift_state|coverage_lost"
PERIODS = {"__range": "1h", "__rate_interval": "1h", "window": "1h"}


def expand(query, **chosen):
    """As Grafana does, with "All" for each variable that is not chosen."""
    everything = dict.fromkeys(["service", "environment", "model", "tool", "instance"], ".*")
    return re.sub(r"\$([a-z_]+)", lambda variable: (PERIODS | everything | chosen)[variable[1]], query)


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    """Besides the demo, it meets one fault of each kind that the health dashboard shows."""
    with Programs(tmp_path_factory.mktemp("stack")) as programs:
        backend = programs.toolcast({}, "--no-export")
        tools = programs.write([{"name": "unused", "input_schema": {"type": "object"}}])
        config = read_yaml(DEPLOY / "compose/toolcast.yaml")
        config["data_dir"] = str(programs.folder / "data")
        config["metrics"]["zero_for"] = "8s"
        config["exporters"][0]["endpoint"] = f"http://{backend.http}"
        config["exporters"][0]["protocol"] = "http"
        # Its token is missing, so it rejects whatever it is sent.
        locked = programs.toolcast({"receivers": {"token": "secret"}}, "--no-export")
        config["exporters"].append({"name": "locked", "endpoint": f"http://{locked.grpc}", "signals": ["traces"]})
        config["rules"].append({"name": "broken", "when": "args.missing > 1", "message": "It never applies."})
        config["schemas"] = {"paths": [str(tools)]}
        toolcast = programs.toolcast(config)
        rules = programs.write({"groups": [group | {"interval": "1s"} for group in GROUPS]})
        prometheus = programs.scraper({"toolcast": [toolcast.admin]}, [rules])

        assert fetch(toolcast.http, "/v1/traces", b"{", "application/json")[0] == 400
        tools.write_text("[")
        toolcast.process.send_signal(signal.SIGHUP)
        calls = send_demo(toolcast)

        def counted():
            assert prometheus.number("sum(toolcast_calls_total)") == calls
            assert prometheus.number("toolcast_pipeline_open_runs") == 0
            still_new = '{__name__=~"toolcast_.*_(total|count)", __name__!~".*(received|exported|early).*"} == 0'
            assert prometheus.query(still_new) == {}

        def reported():
            report = json.loads(run(TOOLCAST, "report", "--data-dir", config["data_dir"], "--format", "json"))
            assert report["total"]["calls"] == calls
            return report

        eventually(counted)
        # At the very time of a scrape, increase() does not extrapolate.
        now = eventually(lambda: prometheus.number("timestamp(toolcast_pipeline_build_info)"))
        yield SimpleNamespace(prometheus=prometheus, now=now, report=eventually(reported))


@pytest.mark.parametrize("panel", PANELS.values(), ids=PANELS)
def test_a_panel_is_described_and_has_data(stack, panel):
    assert panel["description"]
    assert panel["fieldConfig"]["defaults"]["unit"]
    assert panel["datasource"]["uid"] == "${datasource}"
    for target in panel["targets"]:
        query = expand(target["expr"])
        found = stack.prometheus.query(query, time=stack.now)
        assert any(value > 0 or (value == 0 and re.search(AT_REST, query)) for value in found.values()), query
        in_legend = set(re.findall(r"{{(\w+)}}", target.get("legendFormat", "")))
        assert in_legend <= {name for labels in found for name, _ in labels}
        if target.get("exemplar"):
            series = stack.prometheus.api("query_exemplars", query=query, start=0, end=time.time())
            assert re.fullmatch("[0-9a-f]{32}", series[0]["exemplars"][0]["labels"]["trace_id"])


@pytest.mark.parametrize("board", BOARDS.values(), ids=BOARDS)
def test_each_variable_offers_values(stack, board):
    variables = [variable for variable in board["templating"]["list"] if variable["type"] == "query"]
    assert variables
    for variable in variables:
        selector, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
        assert stack.prometheus.api(f"label/{label}/values", **{"match[]": expand(selector)})


def report_rows(report):
    for model in report["models"]:
        yield {"model": model["model"]}, model
        yield from (({"model": model["model"], "tool": tool["tool"]}, tool) for tool in model["tools"])


@pytest.mark.parametrize("rate", RECORDED_RATES)
def test_a_headline_rate_is_that_of_the_report(stack, rate):
    (target,) = PANELS["overview: " + rate.replace("_", " ").capitalize()]["targets"]
    assert stack.report["total"][rate]["value"] > 0
    for chosen, row in [({}, stack.report["total"]), *report_rows(stack.report)]:
        found = stack.prometheus.query(expand(target["expr"], **chosen), time=stack.now)
        assert next(iter(found.values()), None) == pytest.approx(row[rate]["value"]), chosen


@pytest.mark.parametrize("rate", RECORDED_RATES)
def test_a_recorded_rate_is_that_of_the_report(stack, rate):
    def alike():
        for chosen, row in report_rows(stack.report):
            matchers = 'gen_ai_request_model="$model"' + (', gen_ai_tool_name="$tool"' if "tool" in chosen else "")
            query = expand(f"{list(chosen)[-1]}:{RECORDED_RATES[rate]}{{{matchers}}}", **chosen)
            # Rules run between scrapes, where increase() extrapolates each series a little differently.
            found = next(iter(stack.prometheus.query(query).values()), None)
            expected = row[rate]["value"]
            assert found == (expected and pytest.approx(expected, rel=0.02)), query

    eventually(alike)


def test_every_rule_runs_on_metrics_that_exist(stack):
    expressions = " ".join(rule["expr"] for group in GROUPS for rule in group["rules"])
    used = set(re.findall(r"[\w:]*toolcast_[\w:]+", expressions))

    def exist():
        assert used - set(stack.prometheus.api("label/__name__/values")) == set()

    eventually(exist)
    rules = [rule for group in stack.prometheus.api("rules")["groups"] for rule in group["rules"]]
    assert [rule for rule in rules if rule["health"] != "ok"] == []


@pytest.mark.parametrize(
    "labels",
    [
        'alertname="ToolcastDrift", gen_ai_request_model="sim-small", signal="parameter_drift"',
        'alertname="ToolcastInventedParameterExecuted", gen_ai_tool_name="stop_instance", parameter="/dry_run"',
        'alertname="ToolcastRuleFinding", rule="large-refund"',
        'alertname="ToolcastDataDropped", exporter="locked"',
    ],
)
def test_the_demo_fires_an_alert(stack, labels):
    def fired():
        assert stack.prometheus.query(f'last_over_time(ALERTS{{alertstate="firing", {labels}}}[1h])')

    eventually(fired)
