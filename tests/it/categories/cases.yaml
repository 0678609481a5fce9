# How a call ended, by the category that it must get. The labels are model-labelled.
# A plain text is a result with no flag and no exit code.
none:
  - ""
  - "[]"
  - {result: "grep: /etc/shadow: Permission denied", exit_code: 0}
  - {result: "Error: not really", exit_code: 0, flagged: true}
  - "Error: 3 found in the log\nexit code: 0"
  - '{"stdout": "fatal: just a word", "exit_code": 0}'
  - '{"id": 42, "name": "Example Ltd", "last_error": "card declined"}'
  - '{"error": null, "items": []}'
  - '{"job_id": 9, "status": "failed", "message": "disk full"}'
  - '[{"id": 1, "error": "timed out"}, {"id": 2, "error": null}]'
  - "Compiled with 0 errors"
  - "Name: web\nState: Terminated\n  Exit Code: 1\nEvents: none"
  - "2026-01-02 10:00:01 ERROR connection refused\n2026-01-02 10:00:02 INFO retry ok"
  - "1a2b3c4 Stop when the rate limit is exceeded"
  - "Created ticket 12: cannot connect to the VPN"
  - "class Denied(Exception):\n    '''Raised when access is denied.'''"
  - "make: Nothing to be done for 'all'."
  - "make: Entering directory '/src'\nmake: 'app' is up to date."
  - "      3 login failed\n      2 ERROR"
  - "Critical alerts: 2\nFound 3 errors in the log"
  - "usage: tool [-h] name\n\noptions:\n  -h  show this help"
  - "# Error handling\n\nA missing file is reported as not found."
  - "No files found"
  - "Note saved: the API key is missing in staging"
  - "Table users already exists, skipping"
  - "Last error: connection refused"
  - "Root mean square error: 0.25"
  - "Uploads failed: 0"
  - "a.txt: ASCII text, with no line terminators"
  - "ninja: no work to do."
  - '{"messages": [{"text": "Error: the printer is offline"}]}'
name_error:
  - "Catalog Error: Table with name usr does not exist!"
  - "./main.go:9:4: u.Nme undefined (type User has no field or method Nme)"
  - "-e:1:in `<main>': uninitialized constant Foo (NameError)"
  - "bash: kubctl: command not found"
  - "cat: notes.txt: No such file or directory"
  - "ninja: error: unknown target 'y', did you mean 'x'?"
  - {result: "", exit_code: 127}
  - {error: 'relation "orders" does not exist'}
  - {error: 'Undefined subroutine &main::frob called at -e line 1.'}
  - '{"jsonrpc": "2.0", "id": 1, "error": {"code": -32601, "message": "Nope"}}'
  - |
    Traceback (most recent call last):
      File "run.py", line 3, in <module>
        raise_if_permission_denied(timeout)
    NameError: name 'timeout' is not defined
  - {result: "ERROR collecting a.py\nE   ModuleNotFoundError: No module named 'x'\n1 error during collection", exit_code: 2}
type_error:
  - "Parameter validation failed:\nUnknown parameter in input: \"Buckett\""
  - {error: "Expected `int`, got `str` - at `$.age`"}
  - {error: "the argument '--quiet' cannot be used multiple times"}
  - "ls: unrecognized option '--colour-all'\nexit code: 2"
  - "<returncode>1</returncode>\n<output>\ncp: missing file operand\n</output>"
  - {result: "usage: cli.py [-h]\ncli.py: error: unrecognized arguments: --x", exit_code: 2}
  - {error: "stop() got an unexpected keyword argument 'force'", error_type: TypeError}
  - {error: 'Bad request: {"email": ["This field is required."]}'}
  - {error: "there is no parameter dry_run"}
  - "Start date not provided."
constraint_error:
  - '{"detail": "Authentication credentials were not provided."}'
  - '{"error": "Only admins can delete projects."}'
  - '{"messages": "The API is unreachable"}'
  - "<html>\n<head><title>502 Bad Gateway</title></head>\n<body></body></html>"
  - "[Request interrupted by user for tool use]"
  - {error_type: PermissionError}
  - {error: "This instance must not be stopped.", error_type: policy_violation}
  - {error: "Invalid API key provided.", error_type: ValueError}
  - '{"content": [{"type": "text", "text": "Rate limit exceeded"}], "isError": true}'
  - '{"success": true, "result": {"error": "connection refused"}}'
  - '{"status": 503, "message": "Oh dear"}'
  - '{"status": 404, "message": "Your access token has expired"}'
  - "\"Error: the request timed out\""
  - "\e[31mError:\e[0m database is locked"
  - {result: "The user declined this action.", flagged: true}
  - {result: "", exit_code: 124}
value_error:
  - '{"error": "You cannot follow yourself"}'
  - '{"error": "Ticket is closed"}'
  - "Patch failed: Failed to find expected lines in a.py:\n  raise TimeoutError"
  - {error: "Failed to list the features: 400"}
  - {error: "customer 7 not found", error_type: ValueError}
  - {error: "the moon is in the wrong phase", error_type: ValueError}
  - {error: "no user named 'permission denied'", error_type: KeyError}
  - {tool: grep, result: "", exit_code: 1}
  - "Command: rg needle\nOutput: (empty)\nExit Code: 1"
  - "Error: payment method not found"
  - "objdump: a.txt: file format not recognized"
  - "Error: the input file does not appear to be a valid archive"
  - "Exception in thread \"main\" java.lang.IllegalArgumentException: No enum constant X\n\tat A.main(A.java:1)"
  - "find: invalid -size type `m'"
  - {result: "seq: invalid floating point argument: 'a'\nTry 'seq --help' for more information.", exit_code: 1}
  - "AttributeError: 'NoneType' object has no attribute 'id'"
  - "{'error': 'Order is already cancelled'}"
other_error:
  - "# demo\n./main.go:6:14: not enough arguments in call to f"
  - "ERROR:  aggregate functions are not allowed in WHERE"
  - {result: "fatal error: all goroutines are asleep - deadlock!", exit_code: 2}
  - '{"error": "Cannot complete the operation due to an internal problem"}'
  - {flagged: true}
  - {error_type: ValueError}
  - "Traceback (most recent call last):\n  File \"a.py\", line 1, in <module>\nValueError"
  - {error: "Error running tool (non-fatal): {'tool_name': 'get', 'error': 'Tool execution failed. Error details are redacted.'}"}
  - {result: "An error occurred while running the tool. Please try again.", flagged: true}
  - "l.js\n  1:1  error  'zork' is not defined  no-undef\n\n✖ 1 problem (1 error, 0 warnings)"
  - "false\nmake[1]: *** [Makefile:2: all] Error 1"
  - "step 3 of 5\nexit code: 1"
  - "E   KeyError: 'id'\nFAILED test_a.py::test_b\n==== 1 failed, 2 passed in 0.1s ===="
  - "a.c:1:20: error: expected ';' before '}' token"
  - "[1/1] false\nFAILED: x\nninja: build stopped: subcommand failed."
  - '{"status": 500, "message": "Oh dear"}'
