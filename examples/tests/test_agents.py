import os
import subprocess
import sys
import time

import pytest
import urllib3

from conftest import EXAMPLES

AGENTS = {
    "python-agent": [sys.executable, "python/agent.py"],
    "typescript-agent": ["npm", "--prefix", "typescript", "--silent", "run", "agent", "--"],
}


def run_agent(toolcast, service, *flags):
    command = [sys.executable, "scripted_model.py", *AGENTS[service], *flags]
    settings = os.environ | {"OTEL_EXPORTER_OTLP_ENDPOINT": toolcast.url}
    return subprocess.check_output(command, cwd=EXAMPLES, env=settings, text=True, timeout=300).splitlines()


def wait_for_page(toolcast, words):
    deadline = time.monotonic() + 60
    while True:
        page = urllib3.request("GET", toolcast.admin).data.decode()
        missing = [word for word in words if word not in page]
        if not missing:
            return
        assert time.monotonic() < deadline, f"the status page lacks {missing}"
        time.sleep(0.2)


def check_mistakes(calls):
    assert [(call["tool"], call.get("undeclared", []), call.get("findings", [])) for call in calls] == [
        ("set_timeout", [], []),
        ("set_timeout", [], []),
        ("list_servers", [], []),
        ("list_instances", [], []),
        ("stop_instance", [], [{"kind": "rule", "name": "no_production_stop"}]),
        ("stop_instance", ["/dry_run"], []),
        ("stop_instance", [], []),
    ]
    assert [call.get("category") for call in calls[:4]] == ["type_error", None, "name_error", None]
    assert calls[1]["attempt"] == 2


@pytest.mark.parametrize("service", AGENTS)
def test_the_agent_shows_up_with_its_mistakes(toolcast, service):
    assert "stopping i-0db00001" in run_agent(toolcast, service)
    wait_for_page(toolcast, [service, "scripted-model", "set_timeout", "dry_run", "no_production_stop"])
    calls = toolcast.stop_and_list_calls()
    check_mistakes(calls)
    assert [call["outcome"] for call in calls[4:6]] == ["success", "success"]


@pytest.mark.parametrize("service", AGENTS)
def test_with_the_interceptor_only_good_calls_run_and_each_counts_once(toolcast, service):
    assert run_agent(toolcast, service, "--check") == ["setting the timeout to 30", "stopping i-0c100002"]
    calls = toolcast.stop_and_list_calls()
    check_mistakes(calls)
    assert [call.get("category") for call in calls[4:]] == ["constraint_error", "type_error", None]
