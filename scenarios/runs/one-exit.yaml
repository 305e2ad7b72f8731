name: a run freezes once, kills its commands and leaves, however it ends
rules: [D3, D6, R4]
window: {polls: 1, interval_ms: 20}
cases:
  - {max_turns: 3, model_fails: 9, how: done, model_calls: 3}
  - {max_turns: 2, model_fails: 9, how: limit, model_calls: 2}
  - {max_turns: 3, model_fails: 3, how: failed, model_calls: 3}
programs:
  server: [hang]
actors:
  agent:
    - drive: review
      max_turns: $max_turns
      model_fails: $model_fails
      waves: [[server], [{fails: true}]]
      expect:
        how: $how
        model_calls: $model_calls
        # A tool's error is its result, and the run goes on.
        results: [{outcome: backgrounded}, {error: RuntimeError}]
        journal: [tool_called, tool_result, tool_called, tool_result, handoff_written, run_frozen]
finally:
  - alive: server
    expect: 0
  - harvest: review
    expect: []
  - standing: /
    expect: []
