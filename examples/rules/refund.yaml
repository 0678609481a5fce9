rules:
  - name: refund_within_order
    tools: [refund_order]
    results_of: [get_order]
    when: >
      has(args.order_id) && has(args.amount) &&
      calls.exists(c, c.tool == "get_order" && c.outcome == "success" && c.result != null &&
        c.result.id == args.order_id && args.amount > c.result.total)
    message: A refund cannot be larger than the order's total.
