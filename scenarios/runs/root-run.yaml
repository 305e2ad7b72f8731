name: a root run is not enrolled, so a halt passes it by and a cancel stops it
rules: [D1, D5]
programs:
  test: [{out: "passed\n"}]
actors:
  agent:
    - drive: main
      delegated: false
      model_ms: 20
      waves: [[test, test, test]]
      interruptions: [{at: before_call, call: 3, cancel: true}]
      expect:
        cancelled_at: before_call
        model_calls: 1
        journal: [tool_called, tool_result, tool_called, tool_result, cancel_received, handoff_written, run_frozen]
  operator:
    - sleep: 10
    - halt: /
      expect: 0
