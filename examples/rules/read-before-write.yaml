rules:
  - name: read_before_write
    tools: [update_customer, delete_customer]
    when: >
      has(args.customer_id) &&
      !calls.exists(c, c.tool == "get_customer" && c.outcome == "success" &&
        string(c.args.customer_id) == string(args.customer_id))
    message: Read this customer with get_customer before you change it.
