rules:
  - name: no_production_stop
    tools: [stop_instance]
    results_of: [list_instances]
    data:
      inventory: inventory.json
    when: >
      has(args.instance_id) && (
        data.inventory.exists(i, i.id == args.instance_id && i.env == "production") ||
        calls.exists(c, c.tool == "list_instances" && c.outcome == "success" && c.result != null &&
          c.result.exists(i, i.id == args.instance_id && i.env == "production")))
    message: This instance is in production and must not be stopped.
