apiVersion: v2
name: toolcast
description: A toolcast gateway, which judges the tool calls of LLM agents in OpenTelemetry traces
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
