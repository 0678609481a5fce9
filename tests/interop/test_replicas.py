"""Three replicas behind the load-balancing Collector that the Helm chart configures."""

import yaml

import rendered
from programs import Collector, eventually
from traffic import send_demo

COUNTED = "toolcast_(calls|violations|parameter_drift|undeclared|recovery|first_tries|findings|runs).*"


def test_three_replicas_give_the_totals_of_one(programs):
    single, *replicas = (programs.toolcast({}, "--no-export") for _ in range(4))
    manifests = rendered.chart(programs, {"replicas": 3})
    config = yaml.safe_load(manifests["ConfigMap", "toolcast-balancer"]["data"]["collector.yaml"])
    assert manifests["Service", "toolcast-replicas"]["spec"]["clusterIP"] == "None"
    for exporter in config["exporters"].values():
        assert exporter["resolver"] == {"dns": {"hostname": "toolcast-replicas.observability.svc"}}
        exporter["resolver"] = {"static": {"hostnames": [replica.grpc for replica in replicas]}}
    calls = send_demo(Collector(programs, config))
    assert send_demo(single) == calls
    prometheus = programs.scraper({"one": [single.admin], "three": [replica.admin for replica in replicas]})

    def totals(job):
        named = f'label_replace({{__name__=~"{COUNTED}", job="{job}"}}, "metric", "$1", "__name__", "(.*)")'
        return prometheus.query(f"sum without (job, instance) ({named})")

    def alike():
        assert list(prometheus.query("sum by (job) (toolcast_calls_total)").values()) == [calls, calls]
        assert totals("three") == totals("one")

    eventually(alike)
    shares = prometheus.query('sum by (instance) (toolcast_calls_total{job="three"})').values()
    assert len(shares) == 3
    assert min(shares) > calls / 10
