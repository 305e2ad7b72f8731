name: a hung command does not keep its run from the next safe point
rules: [D4, D5, H4]
programs:
  server: [hang]
  test: [{out: "passed\n"}]
actors:
  agent:
    - drive: review
      scope: lab/review
      waves: [[server, test]]
      expect:
        how: cancelled
        cancelled_at: before_call
        model_calls: 1
        results: [{outcome: signalled}]
        journal: [tool_called, tool_result, cancel_received, handoff_written, run_frozen]
    - now:
      expect: 30
  operator:
    - sleep: 30
    - halt: lab
      expect: 2
