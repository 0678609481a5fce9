"""Writes the generated files of deploy/: the Grafana dashboards and the PrometheusRule."""

import argparse
from pathlib import Path

import yaml
from grafana_foundation_sdk.cog.encoder import JSONEncoder

import health
import overview
import tool

DEPLOY = Path(__file__).resolve().parent.parent


def write_block(dumper: yaml.SafeDumper, text: str) -> yaml.ScalarNode:
    """Keeps the line breaks of an expression readable."""
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style="|" if "\n" in text else None)


def prometheus_rule() -> str:
    files = sorted((DEPLOY / "prometheus/rules").glob("*.yaml"))
    groups = [group for file in files for group in yaml.safe_load(file.read_text(encoding="utf-8"))["groups"]]
    resource = {
        "apiVersion": "monitoring.coreos.com/v1",
        "kind": "PrometheusRule",
        "metadata": {"name": "toolcast", "labels": {"app.kubernetes.io/name": "toolcast"}},
        "spec": {"groups": groups},
    }
    yaml.SafeDumper.add_representer(str, write_block)
    header = "# Generated from deploy/prometheus/rules by deploy/generate/main.py.\n"
    return header + yaml.safe_dump(resource, sort_keys=False, width=120)


def generated_files() -> dict[str, str]:
    dashboards = {"overview": overview.build(), "tool": tool.build(), "health": health.build()}
    encoder = JSONEncoder(sort_keys=True, indent=2)
    files = {f"grafana/dashboards/{name}.json": encoder.encode(board) + "\n" for name, board in dashboards.items()}
    return files | {"kubernetes/prometheus-rule.yaml": prometheus_rule()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=DEPLOY, help="the folder to write into (default: deploy/)")
    out: Path = parser.parse_args().out
    for name, text in generated_files().items():
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        (out / name).write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
