name: Ctrl-C in a tool call still gives the call its result and the run its exit
rules: [D5, D6, W7]
programs:
  server: [hang]
actors:
  agent:
    - drive: review
      waves: [[server, server]]
      expect:
        how: failed
        results: [{error: interrupted}]
        journal: [tool_called, tool_result, handoff_written, run_frozen]
faults:
  - {at: wait, actor: agent, nth: 2, interrupt: true}
finally:
  - standing: /
    expect: []
