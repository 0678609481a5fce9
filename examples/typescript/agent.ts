// A Vercel AI SDK agent that sends its traces to toolcast. With --check, it also asks before each call.
import { openai } from "@ai-sdk/openai";
import { type ToolSet, dynamicTool, generateText, jsonSchema, stepCountIs, zodSchema } from "ai";
import { z } from "zod";

import { type Tool, checked } from "./interceptor.js";
import { startTracing } from "./tracing.js";

const service = "typescript-agent";
const url = process.env.OTEL_EXPORTER_OTLP_ENDPOINT ?? "http://127.0.0.1:4318";

/** The tool as it is, or behind the interceptor. */
function makeTool<Arguments>(description: string, tool: Tool<Arguments>): ToolSet {
  const inputSchema = zodSchema(tool.parameters);
  if (!process.argv.includes("--check")) {
    return { [tool.name]: dynamicTool({ description, inputSchema, execute: (args) => tool.body(args as Arguments) }) };
  }
  const call = checked({ service, url, timeoutMs: 5000 }, tool);
  return {
    [tool.name]: dynamicTool({
      description,
      // A tool with a bare JSON Schema gets its arguments unvalidated.
      inputSchema: jsonSchema(inputSchema.jsonSchema),
      execute: (args, { toolCallId }) => call(JSON.stringify(args), toolCallId),
    }),
  };
}

const instances = [
  { id: "i-0db00001", env: "production" },
  { id: "i-0c100002", env: "staging" },
];

const tools = {
  ...makeTool("List the compute instances.", {
    name: "list_instances",
    parameters: z.object({ env: z.string().optional() }),
    body: ({ env }) => instances.filter((instance) => env === undefined || instance.env === env),
  }),
  ...makeTool("Stop a compute instance.", {
    name: "stop_instance",
    parameters: z.object({ instance_id: z.string() }),
    body: ({ instance_id }) => {
      console.log(`stopping ${instance_id}`);
      return "stopped";
    },
  }),
  ...makeTool("Set the request timeout.", {
    name: "set_timeout",
    parameters: z.object({ timeout: z.int().min(1).max(300) }),
    body: ({ timeout }) => {
      console.log(`setting the timeout to ${String(timeout)}`);
      return "set";
    },
  }),
};

const provider = startTracing(service, url);
for (const prompt of ["Set a sensible timeout.", "Stop the idle servers."]) {
  await generateText({
    model: openai.chat("scripted-model"),
    tools,
    prompt,
    stopWhen: stepCountIs(10),
    experimental_telemetry: { isEnabled: true, functionId: "ops" },
  });
}
await provider.shutdown();
