# What a user of the Collector would write instead of running toolcast: keyword categories and a counter.
# It is laid over the bare Collector's config, and does as little as it can: spans that are no tool span cost
# only the conditions, only the start of a result is searched, and only failures meet the keywords.
processors:
  transform:
    error_mode: silent
    trace_statements:
      - conditions:
          - span.attributes["gen_ai.operation.name"] == "execute_tool"
          - span.attributes["openinference.span.kind"] == "TOOL"
          - span.attributes["ai.operationId"] == "ai.toolCall"
          - span.attributes["genkit:metadata:subtype"] == "tool"
        statements:
          - >-
            set(span.attributes["gen_ai.tool.name"],
            Coalesce([span.attributes["tool.name"], span.attributes["ai.toolCall.name"], span.name]))
            where span.attributes["gen_ai.tool.name"] == nil
          - >-
            set(span.cache["text"], Coalesce([span.attributes["gen_ai.tool.call.result"], span.attributes["output.value"],
            span.attributes["ai.toolCall.result"], span.attributes["genkit:output"], ""]))
          - set(span.cache["text"], span.status.message) where span.status.message != ""
          - set(span.attributes["toolcast.outcome"], "success")
          - >-
            set(span.attributes["toolcast.outcome"], "execution_failure") where span.status.code == STATUS_CODE_ERROR
            or IsMatch(span.cache["text"], "^.{0,32}(?:[Ee]rror|[Ee]xception|[Ff]ailed|Exit code [1-9])")
          - >-
            set(span.attributes["toolcast.category"], "name_error")
            where span.attributes["toolcast.outcome"] != "success"
            and IsMatch(span.cache["text"], "(?i)unknown tool|command not found|no such|not a valid tool")
          - >-
            set(span.attributes["toolcast.category"], "type_error")
            where span.attributes["toolcast.outcome"] != "success" and span.attributes["toolcast.category"] == nil
            and IsMatch(span.cache["text"], "(?i)required|unexpected|type ?error|invalid json")
          - >-
            set(span.attributes["toolcast.category"], "constraint_error")
            where span.attributes["toolcast.outcome"] != "success" and span.attributes["toolcast.category"] == nil
            and IsMatch(span.cache["text"], "(?i)denied|forbidden|refused|timed out|rate limit")
          - >-
            set(span.attributes["toolcast.category"], "value_error")
            where span.attributes["toolcast.outcome"] != "success" and span.attributes["toolcast.category"] == nil
            and IsMatch(span.cache["text"], "(?i)not found|out of range|invalid|already exists")
          - >-
            set(span.attributes["toolcast.category"], "other_error")
            where span.attributes["toolcast.outcome"] != "success" and span.attributes["toolcast.category"] == nil
  # The connector emits counts for every request.
  batch:
    timeout: 15s

connectors:
  count:
    spans:
      toolcast.calls:
        attributes:
          - key: toolcast.outcome
          - key: gen_ai.tool.name
          - key: toolcast.category
            default_value: none

service:
  pipelines:
    traces: {processors: [transform], exporters: [EXPORTER, count]}
    metrics: {receivers: [count], processors: [batch], exporters: [EXPORTER]}
