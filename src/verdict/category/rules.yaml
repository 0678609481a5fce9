# The built-in category rules, in the format of the config's `categories` section (docs/categories.md).
# The first rule that matches decides, so exact rules come before general ones.
rules:
  # ---- Signs of failure in a result that has no flag and no exit code.
  - id: error_prefix
    first_line: [
      "error:", "error!", "error -", "error (", "error[", "error #", "error code", "error from ", "error in *:",
      "error at *:", "error executing", "error calling", "error invoking", "error running", "error processing",
      "error while", "error during", "error occurred", "error response", "error *ing *:", "error *ing:", "[error", "<error",
      "<tool_use_error", "❌", "✘", "✖", "critical:", "err:", "err ", "(error) ", "e: ", "fatal:", "fatal error", "panic:",
      "exception:", "exception in ", "failed to ", "failed:", "failure:", "unable to ", "could not ", "couldn't ",
      "cannot ", "can't ", "ran into ", "an error occurred", "an error has occurred", "an exception occurred",
      "an unexpected error", "there was an error", "something went wrong", "unexpected error", "internal error",
      "internal server error", "runtime error", "parse error", "syntax error", "validation error", "validation failed",
      "input validation", "# validation error", "mcp error", "tool error", "tool call failed", "tool execution failed",
      "execution failed", "execution error", "operation failed", "request failed", "command failed", "api error",
      "http error", "network error", "rpc error", "client error", "server error", "[errno ", "traceback (most recent",
      "thread '*panicked", "npm err", "curl: (#)", "segmentation fault", "http/* 4#", "http/* 5#", "http/* 40#",
      "http/* 50#", "http/* 400", "http/* 500", "错误", "エラー", "## error$", "## error:", "cmake error", "refusing to ",
      "illegal option", "unknown option", "unrecognized option", "invalid option", "unknown command", "unknown flag",
      "sorry, i couldn't", "<html><head><title>40#"]
  - id: error_summary
    last_lines: [
      "node.js v#", "npm err", "make*: *] error #", "make*: *.  stop.$", "fatal: ", "error: could not compile",
      "error: aborting due", "compilation terminated", "segmentation fault", "aborted (core dumped)", "=* # error* in *",
      "# error* in *s$", "try '* --help'", "try `* --help'", "try \"* --help\"", "use '* --help' for",
      "error: process completed", "ninja: build stopped", "build failed", "[error] failed to ",
      "execution of * aborted due to", "tar: exiting with failure", "collect2: error", "✖ # problem*(# error",
      "found # error* in # file", "[error] [help #]", "bash: line #: * segmentation fault", "bash: line #: * killed ",
      "exit status #$"]

  # ---- A test run or build that fails, whatever exception is inside it.
  - id: tests_failed
    category: other_error
    last_lines: [
      "=* # failed", "=*m# failed", "# failed*in *s", "# failed,", "# failed$", "failed (failures=", "failed (errors=",
      "failed *::", "tests: * # failed", "tests * # failed", "test suites: # failed", "test files * # failed", "# failing",
      "test result: failed", "--- fail:", "fail\t", "fail$", "# example*, # failure", "tests finished:*, # failed",
      "evaluation failed :(", "tests run:*failures: #", "failures!", "failed test", "test case did not pass",
      "error: test failed", "not ok #", "result: fail$", "[  failed  ]", "errors while running ctest"]
    phrases: ["^ not ok #", "^ fail #", there were|are failing|test tests|failures]
    unless: [failed to import test module, during collection, test suite failed to run, setup failed, build failed]
  - id: lint_failed
    category: other_error
    last_lines: ["✖ # problem*(# error"]
  - id: text_to_replace
    category: value_error
    first_line: ["could not find * match", "string to replace not found", "no replacement was performed"]
  - id: redacted
    category: other_error
    phrases: [details are redacted, an error occurred while running the tool please try again $]

  # ---- The environment, in words that the rules below would misread.
  - id: credentials
    category: constraint_error
    types: [AuthenticationError, AuthError, NoCredentialsError, Unauthorized]
    phrases: [
      invalid|incorrect|missing|expired|bad|wrong|no|revoked api|access|auth|bearer|refresh|session|security key|token,
      invalid|incorrect|missing|expired|bad|wrong|no|revoked credentials|credential|apikey|authentication|authorization|auth,
      invalid|incorrect|wrong username|user * password, invalid|incorrect|wrong password|grant|client|signature,
      invalid|expired|revoked token|jwt $, "api|access|auth|security key|token * invalid|expired|required|missing|revoked",
      api key * not valid|set|found|provided|configured, token|session|certificate|credentials|license|trial * expired|revoked,
      authentication|authorization|auth|login * failed|failure|required|error, missing|insufficient * scope|scopes,
      unable|failed|not to|locate * credentials|authenticate, could not read username|password, unauthenticated,
      not authenticated|authed|logged|signed|subscribed, no user * logged in, must|please|to be logged|signed|authenticated,
      please|must log|sign in, please|must login|authenticate, eneedauth, noauth, wrongpass, password is required,
      environment variable * not set|found, environment variable * required|missing, host key verification failed,
      not permitted|allowed to log|login, no password supplied]
  - id: dns
    category: constraint_error
    types: [gaierror, UnknownHostException]
    phrases: [
      not|cannot|couldnt|cant resolve host|hostname|proxy, unable|failed to resolve host|hostname|address,
      name or service not known, name resolution, name not resolved, nodename nor servname, no such host, unknown host,
      enotfound, eai again, getaddrinfo, nxdomain, no address associated, temporary failure resolving,
      not translate host name, dns error|lookup|failure|resolution]
  - id: connection
    category: constraint_error
    types: [ConnectionError, ConnectError, ConnectException, APIConnectionError, NetworkError, ProxyError, SSLError]
    phrases: [
      connection|connect refused|reset|aborted|closed|failed|error|lost|terminated|failure,
      econnrefused|econnreset|econnaborted|ehostunreach|enetunreach|eaddrinuse|eaddrnotavail,
      not|cannot|cant|couldnt connect|reach, unable|failed to connect|reach, connection to * refused|failed $, lost connection,
      connection|network issue|issues|problem|problems, broken pipe, no response $, not accepting connections,
      failed to establish, no route to host, network|host|server is|was unreachable|down, network unreachable|error,
      socket hang up, remote end closed|hung, remote|server disconnected, server has gone away, empty reply from server,
      address already in use, port * already in|allocated, certificate verify|verification failed, ssl|tls certificate|handshake,
      self signed certificate, unable to get local issuer, signed by unknown authority, is the docker daemon running,
      internet disconnected, 连接失败, 网络错误]
  - id: timeout
    category: constraint_error
    types: [
      TimeoutError, Timeout, TimeoutException, TimeoutExpired, ReadTimeout, ConnectTimeout, ReadTimeoutError, APITimeoutError,
      SocketTimeoutException]
    phrases: [
      timed out, etimedout, deadline exceeded, timeout|time * exceeded|expired|reached|elapsed, timeout error|exception|after,
      due to * timeout, read|connect|connection|request|gateway|operation|execution|navigation|wait|o timeout, took too long,
      "no new output after #", 超时]
  - id: rate_limit
    category: constraint_error
    phrases: [
      rate limit|limited|limiting|limits, ratelimited|ratelimit|throttled|throttling, too many requests|connections|clients,
      too many attempts|calls, slow down, requests too quickly|fast|frequently, quota * exceeded|exhausted|reached,
      exceeded|reached|over|insufficient * quota, resource exhausted, edquot,
      usage|daily|monthly|spending|request|concurrency limit * exceeded|reached, payment required, out of credits,
      insufficient credits, credit balance is too low, billing * disabled|enabled|limit, 请求过于频繁]
  - id: resources
    category: constraint_error
    types: [MemoryError]
    phrases: [
      no space left, enospc|enomem|emfile|enfile|erofs|ebusy|etxtbsy|efbig, disk|storage is full, disk full, out of memory,
      out of disk, cannot|not allocate memory, unable|failed to allocate, memory exhausted, memory allocation * failed,
      oom killed|kill, bad alloc, too many open files, read only file system, readonly database, read only transaction|replica,
      file size|cpu * limit exceeded, resource temporarily unavailable, not enough space|memory, insufficient storage|memory]
  - id: lock
    category: constraint_error
    phrases: [
      database|table|file|resource|account|repository is locked|busy, database table is locked, resource|file busy,
      get|acquire|obtain|acquiring|take * lock, lock * held, deadlock, another * process|instance|operation * running|progress,
      used|locked by another, sqlite busy]
  - id: refused_by_person
    category: constraint_error
    phrases: [
      user|operator|human|reviewer * rejected|declined|denied|refused this|the|to|permission|tool, user doesnt want,
      rejected|declined|denied|refused|cancelled|canceled|interrupted|aborted by * user|operator|reviewer|human,
      tool use|call|execution was|is rejected|denied|blocked, requires|needs|awaiting approval|confirmation, approval required,
      not approved, havent granted]
  - id: permission
    category: constraint_error
    types: [PermissionError, SecurityException, AccessControlException]
    phrases: [
      permission|permissions|access denied|error, access is|was denied|forbidden|restricted, access to * denied|forbidden,
      operation not permitted, eacces|eperm, unauthorized|unauthorised, not authorized|authorised, command denied,
      is|are forbidden, "403 forbidden", "^ forbidden $", server|error forbidden,
      insufficient|missing|lacks|no|without permission|permissions|privilege|privileges|rights,
      not|dont|doesnt have * permission|permissions|access|privileges, must be root|superuser|owner|admin, must be run as root,
      requires|need|needs root|admin|administrator|superuser|elevated, are you root, not in the sudoers, not accessible by,
      policy violation, blocked|denied|rejected|prohibited|forbidden|disallowed by, violates * policy, protected branch,
      hook declined, outside * allowed|workspace|sandbox, path not in workspace, not in * allowed directories|commands|hosts,
      not in * allowlist|whitelist, command|tool|host|domain * not allowed|permitted, externally managed, dubious ownership,
      safe mode, fetching|crawling|scraping|access * not allowed|permitted, 权限]
  - id: unavailable
    category: constraint_error
    phrases: [
      service|server|api|backend|upstream|endpoint * unavailable|overloaded|unreachable|busy,
      service|server|api|backend|daemon * not available|running|responding|working, temporarily unavailable|disabled,
      bad gateway, overloaded error, code unavailable, under|for maintenance, no healthy upstream, circuit breaker,
      database system is starting|shutting, endpoint * disabled]

  # ---- A name that nothing has.
  - id: null_value
    category: value_error
    types: [NullPointerException, NullReferenceException]
    phrases: [
      none type object, cannot read|set|destructure * of undefined|null, nil pointer dereference, for nil, on a none value,
      cannot iterate over null, on|use an undefined value, not null constraint, cannot be null, "^ null value in column"]
  - id: unknown_tool
    category: name_error
    types: [ModelBehaviorError]
    phrases: [
      unknown|unavailable|unregistered|unsupported tool|tools|function|method|action|endpoint|route|operation,
      no such tool|function|method|action, no tool|function|method named|called|found, invalid tool|function name,
      tool|function|method|endpoint|route|procedure not found|registered|implemented|defined,
      "tool|function|method|endpoint|route|procedure ? not found|registered|available|defined",
      "tool|function|method|endpoint|route|procedure ? is|was not found|registered|available|defined",
      "tool|function|method|endpoint|route|procedure @ does not exist", "tool|function|method @ doesnt exist",
      not a valid tool|function|command|action,
      not|cannot|couldnt find tool|function|method, unimplemented, "^ cannot get|post|put|delete|patch @ $"]
    unless: [payment|shipping|delivery|contact method]
  - id: unknown_command
    category: name_error
    phrases: [
      command|executable|program|script|subcommand not found, "command|executable|program|script @ not found",
      "# : ? : not found $", "^ sh|dash|ash|@ : ? : not found $", unknown|unrecognized|unrecognised|invalid subcommand|verb,
      "unknown|unrecognized|unrecognised|invalid command @|:|$", no such command|subcommand, is not a * command,
      "invalid|undefined command name|:", unknown|unrecognized * command @|or,
      unknown|unrecognized target|task|goal|script|operation, "^ e : invalid operation",
      "object|command|subcommand @ is unknown", executable doesnt exist, not recognized as an|the internal|name,
      missing script, no rule to make target, no makefile found, task * not found in, not in * path $, not found in path $,
      not in your path, is not installed $|please|on|or, bad interpreter,
      argument command|subcommand|operation|cmd invalid choice, doesnt have a resource type]
  - id: unknown_file
    category: name_error
    types: [NotADirectoryError, NoSuchFileException]
    phrases: [
      no such file|directory, enoent|enotdir, file|directory|folder|path|dir|document not found,
      "file|directory|folder|path|dir ? not found|exist", "file|directory|folder|path|dir ? was|is|does not found|exist",
      file|directory|folder|path|dir does not exist, file|directory|folder|path|dir doesnt exist,
      "file|directory|folder|path|dir ? doesnt exist", "document|workbook|image|script @ does not exist",
      cannot|not|cant|couldnt find|locate the|file|path file|path|directory|specified|@,
      not a directory, directory nonexistent, cant cd to, not a git repository, did not match any file|files,
      not appear to be a git repository, "package not found at @", not found in archive, unable to open database file,
      "file @ * not found|exist", "no * file|files found|in", not|cannot|couldnt find|locate * file,
      "not|couldnt|cant find a|an|the * file",
      unable to access jarfile, not found at @, cannot find or open, cant|cannot|couldnt open file|@ $, 文件不存在]
  - id: unknown_module
    category: name_error
    types: [
      PackageNotFoundError, ImportError, ModuleNotFoundError, ClassNotFoundException, NoClassDefFoundError, LoadError]
    phrases: [
      no module named, module not found, "module ? not found", "could not resolve @",
      cannot|cant|not find|resolve module|package|crate, cannot import name, unresolved import|reference,
      no required module provides, not provide an export, has no exported member, is not in std|goroot, no package called,
      not find or load main class, cannot load such file, cant locate * in inc]
  - id: unknown_symbol
    category: name_error
    types: [NameError, AttributeError, ReferenceError, UnboundLocalError, NoMethodError, NoSuchMethodError]
    phrases: [
      has no attribute, is not defined, never defined, is not a function|constructor, undeclared, not declared in,
      undefined reference|symbol|variable|method|function|name|local, unbound variable, parameter not set,
      cannot find symbol|name|value|function|type|macro, no method|member|field named, "^ @ : undefined :",
      undefined subroutine|identifier|constant|macro|label, no such variable|symbol|attribute|class|member|namespace,
      locate object method, requires explicit package, no symbol @|table, class not found, "class ? not found",
      unknown variable|symbol|class|attribute, unrecognized|unknown configuration parameter|key|option]
  - id: unknown_table
    category: name_error
    phrases: [
      no such table|column|index|view|database|collection|schema, unknown column|table|database|identifier,
      "table|relation|column|view|database|schema|sheet|worksheet|type|sequence|index ? does not exist",
      "table|relation|column|view|database|schema|sheet|worksheet ? doesnt|not exist|found",
      "column|function * does not exist", no column named, invalid column|object|table name, undefined table|column,
      cannot query field, none of * are in the columns, column|table not found]

  # ---- Code that does not compile is not a fault in the call's shape or values.
  - id: arguments_not_json
    category: type_error
    types: [JSONDecodeError]
    phrases: [
      invalid|malformed|bad json, json invalid, not|isnt valid json, not a valid json, json parse|parsing|decode error|failed,
      parse|parsing|decode|deserialize * arguments|argument|parameters|json, argument|arguments parsing failed,
      problems parsing json, in json at position, end of json input, expecting value|property, "code|error 32700|32600"]
  - id: does_not_compile
    category: other_error
    types: [SyntaxError, IndentationError, TabError]
    phrases: [
      syntax error|errors, invalid syntax, error in your sql syntax, "^ @ : error|fatal", "error ts|cs|e #",
      assembler messages, compile error|errors, could not compile, compilation failed|error|failure, missing separator,
      unterminated, unexpected eof|token|indent, unexpected end of file, near end of file, bad substitution,
      unrecognized token, incomplete input]
    unless: ["error e 401|403|404|409", "^ usage :", unknown compiler option, no such option, argument for @ option]
  - id: crash
    category: other_error
    types: [AssertionError, RecursionError, StackOverflowError, IllegalStateException]
    phrases: [
      segmentation fault, core dumped, sigsegv|sigabrt, assertion * failed, stack overflow, maximum call stack|recursion,
      merge conflict, automatic merge failed]

  # ---- The shape of the call.
  - id: missing_argument
    category: type_error
    types: [MissingParameter, ParamValidationError]
    phrases: [
      missing required|mandatory, "missing # required",
      missing * argument|arguments|parameter|parameters|param|params|operand|field|fields|property|option|filename|input,
      argument|parameter|param|field|property|option * missing, required property|argument|parameter|field|flag|option|arguments,
      field|argument|parameter|value required, is|are required, "^ ? required $", type missing, "message required",
      mandatory input parameters, requires an|a|one|at|exactly argument|value|least|parameter|operand|#, expected one argument,
      option * requires|needs, must give|provide|specify|supply|pass, must be provided|specified|given|supplied,
      not enough|few arguments|args|parameters, no url|input|pattern|command|file|files|arguments * specified|given|provided,
      no input files, nothing specified, was|were not provided, not provided|specified|supplied $,
      "no ? * specified|given|supplied $", must be called with,
      takes one|two|three parameter|parameters|argument|arguments]
  - id: unknown_kind
    category: value_error
    phrases: [unknown|unsupported|invalid key|field type|format|size|length, "argument|value for @ * must be :"]
  - id: unexpected_argument
    category: type_error
    phrases: [
      unknown|unrecognized|unrecognised|unexpected|bad|unsupported|extra|extraneous|undeclared option|options|flag|switch|argument|arguments|arg|parameter|parameters|param|field|fields|key|keys|property|keyword|operand,
      unrecognized|unknown command|request line|argument, there is no parameter, unknown compiler option, wrong args,
      "option ? not supported", more expressions|values than, too many command line, unknown shorthand|predicate|primary,
      no such option, invalid option|flag|switch @|$, "invalid option|flag|switch : @", "invalid option|flag|switch ? $",
      "option @ : is unknown", illegal option|flag|switch, "invalid * flag|switch : @",
      option|argument|flag * not recognized|understood|expected, accepts|takes at most|least, invalid fields,
      flag provided but not defined, additional properties|property, extra inputs|fields|forbidden, multiple values for,
      too many arguments|args|parameters|positional, wrong|invalid|incorrect number of arguments|args|parameters|bindings,
      "takes|accepts|expected * # * argument|arguments|arg", takes no * arguments, cannot specify|use both,
      mutually exclusive, cannot be used together|with, not allowed with argument, incompatible options,
      operator|expression expected, unexpected operator, paths must precede, "has # columns but # values",
      column count doesnt match]
  - id: wrong_type
    category: type_error
    types: [ClassCastException, InvalidCastException]
    phrases: [
      invalid|wrong|incorrect|unexpected type, invalid arg|argument type, type|datatype mismatch, not of type,
      must be of type, must be type, error binding parameter,
      must|should be a|an|valid integer|int|string|str|number|boolean|bool|array|list|object|dict|dictionary|mapping|float $|:|@,
      must|should be integer|integers|int|string|str|number|boolean|array|list|object|dict $|:|@|not|or,
      must be a|an integer|string|number|boolean|array|list|object|dict|mapping not|got|but|received,
      should be a valid integer|string|number|boolean|list|dictionary|array|object|tuple|set,
      expected integer|int|string|str|number|boolean|bool|array|list|object|dict|float * received|got|but|found,
      expected a|an|type integer|string|number|boolean|array|list|object|sequence|map|@,
      is not a valid integer|float|list|dict, "type int|float|bool parsing", cannot unmarshal, unsupported operand,
      can only concatenate, not supported between, is not iterable|callable|subscriptable,
      cannot be interpreted as an integer, "cannot index ? with", wrongtype, cannot be added|subtracted|multiplied,
      cannot iterate over]

  # ---- A value in a well-formed call.
  - id: already_exists
    category: value_error
    types: [FileExistsError, IntegrityError]
    phrases: [
      already exists|exist|taken|registered|used|been|closed|cancelled|canceled|booked|in, file exists, eexist,
      duplicate key|entry|value|name|column, unique|foreign|check * constraint, constraint failed|violation, 已存在]
  - id: out_of_range
    category: value_error
    types: [IndexError, RangeError, OverflowError, ZeroDivisionError]
    phrases: [
      out of range|bounds, must|should be * between|greater|less|least|most|positive|negative|within|before|after|future,
      must|should * at least|most, not have|be more|fewer|less|longer|shorter, too long|short|large|small|big|high|low,
      greater|less than * maximum|minimum, exceeds|exceeded * maximum|max|length|balance|amount|allowance, "must|should be #",
      division|divide|divided by zero|0, math domain error, maximum context length, context length exceeded]
  - id: not_in_enum
    category: value_error
    phrases: [
      invalid choice|enum|value, must|should be * one of, not|expected one of, allowed|valid|possible|supported values,
      valid arguments|options|choices are, literal error, "input should be @", bad|illegal|unsupported|unknown value]
  - id: bad_format
    category: value_error
    types: [NumberFormatException, DateTimeParseException, ParseException, FormatException,
      UnicodeDecodeError, MissingSchema, InvalidURL, URIError]
    phrases: [
      invalid|bad|wrong|incorrect|unknown|unsupported|illegal * format|date|time|timezone|url|uri|email|number|literal|character,
      invalid * expression|regex|pattern|specification|version|mode|syntax|identifier,
      not|must|should match * pattern|format, not|be a valid, not valid, badly formed|formatted, malformed,
      could not convert, not in gzip format, not look like a tar, not a zip|gzip|bzip|database, must|should be * absolute,
      unmatched, "invalid @ parameter|argument", format not recognized|recognised|supported, not a|an * file|archive $|:|it,
      wrong|bad magic, using bad, bad syntax, not be parsed, no enum constant, only garbage, not appear to be a|an valid,
      unexpected end of input|archive|data, no valid, non unique elements, invalid byte|input sequence|syntax,
      is a directory, eisdir, directory not empty, exists but, enotempty, are the same file, 无效]
  - id: no_record
    category: value_error
    types: [DoesNotExist, NoResultFound, NoSuchElementException]
    phrases: [
      not found, does|do|did not exist, doesnt|dont exist, no such, "no * with id|name|@|the|this|that|number", not be found,
      could|can not find|locate, cannot|couldnt|cant find|locate, unable to find|locate, no matching distribution|version,
      unknown revision|user|id|customer|order|account|symbol|city|location, bad revision|object, 未找到, 不存在]
    unless: ["^ no ? found", "^ no ? ? found"]
  - id: business_rule
    category: value_error
    phrases: [
      insufficient|enough funds|balance|stock|inventory|seats|shares|quantity, out of stock, sold out, not eligible,
      cannot be cancelled|canceled|modified|refunded|returned|exchanged|changed|deleted|empty, must not be empty,
      card * declined, does not add up]

  # ---- Codes, when the text says nothing more exact.
  - id: status_constraint
    category: constraint_error
    weak: true
    types: ["401", "402", "403", "407", "408", "423", "429", "451", "502", "503", "504", "507", "529", "-32001", Unavailable]
    phrases: [
      "^|http|status|code|error|e|response|returned|with|got 401|402|403|407|408|423|429|451|502|503|504|507|529",
      "http # 401|403|408|429|502|503|504", "http # # 401|403|408|429|502|503|504", "401|403|408|429|502|503|504 client|server"]
  - id: status_internal
    category: other_error
    weak: true
    types: ["500", "-32603", Internal, InternalServerError]
    phrases: [internal server error, internal error, "^|http|status|code|error|e|response|returned|with|got 500|32603"]
  - id: status_name
    category: name_error
    weak: true
    types: ["-32601"]
    phrases: ["code|error 32601"]
    exit_codes: [127]
  - id: no_match
    category: value_error
    weak: true
    phrases: [
      no * match|matches|matched|matching|found|results|rows|records, not|didnt|doesnt match|appear|contain, nothing to,
      "found # matches|occurrences", multiple occurrences|matches, not unique, no occurrence|occurrences, no changes]
    unless: [nothing to be done]
  - id: named_value
    category: value_error
    weak: true
    phrases: ["invalid|bad|illegal * : @ $", "invalid|bad|illegal * @ $", "invalid|bad|illegal * for @"]
    unless: [invalid tool|params|parameters|arguments, invalid input for tool]
  - id: usage
    category: type_error
    weak: true
    types: [TypeError, ArgumentError, UsageError]
    phrases: [
      "^ usage", "error|: usage :", eusage, "try @ for more information", "try @ or @", only one instance of,
      use|try|see @ @ for help|usage]
  - id: bad_value
    category: value_error
    weak: true
    types: [
      KeyError, LookupError, IllegalArgumentException, ArgumentException, "400", "404", "409", "410", "412", "413",
      "422", "-32002"]
    phrases: [
      "^|http|status|code|error|e|response|returned|with|got 400|404|409|410|412|413|422", "http # 400|404|409|422",
      "http # # 400|404|409|422", "400|404|409|422 client", bad request, unprocessable, conflict, failed precondition,
      "value error $ ?"]
    # With no message, a ValueError could be anything.
    unless: [invalid tool params|input|parameters, "^ value error $"]
  - id: bad_arguments
    category: type_error
    weak: true
    types: ["-32602", "-32600", "-32700", InputValidationError, ToolInputParsingException]
    phrases: [
      invalid tool params|input|parameters|arguments, invalid params|parameters|arguments, invalid input for tool,
      not match expected schema, input|schema validation failed|error, validation failed for input, "code|error 32602",
      "^ parse error $"]
  - id: rejected_value
    category: value_error
    weak: true
    phrases: [
      invalid|incorrect|illegal|unsupported|einval|ambiguous, must|should be|not|have|match|contain|start, already,
      validation error|errors|failed, not available|supported|allowed|running|enough|changed|empty, cannot be, can only,
      needs|has to be, "no ? allowed", only * supported|allowed|accepted, is less|greater|larger|smaller than,
      not registered, "^ must", "^|: not a|an", not installed, "not|to read|load * from", is empty, "no ? has",
      no available, parse error, cannot|not|to parse]
  - id: environment
    category: constraint_error
    weak: true
    phrases: [
      timeout|forbidden|denied|unavailable|blocked|locked|quota|overloaded, not permitted, try again later, fetch failed,
      max retries exceeded, limit exceeded|reached, "^ killed $"]
    exit_codes: [124, 126, 137]
  - id: unknown_value
    category: value_error
    weak: true
    phrases: [
      unknown user|unit|currency|type|status|country|language|model|mode|key|name|state|region|product|item,
      "unknown|unrecognized|bad ? @", "unknown|unrecognized ? ? @", "too many|few", ": unknown|unrecognized"]
  - id: silent_search
    category: value_error
    weak: true
    tools: ["*grep*", "*Grep*", rg, "*search*", "*Search*"]
    exit_codes: [1]
  - id: program_failed
    category: other_error
    weak: true
    phrases: [": cannot|cant|couldnt|unable|failed|panic", ": could not", ": * error :", "failed $"]
