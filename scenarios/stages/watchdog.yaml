name: a run that repeats itself is steered, then stalled, then frozen
rules: [V8]
programs:
  test: [{err: "1 failed\n"}, {exit: 1}]
actors:
  agent:
    - drive: mend
      stages: {repeats: 2}
      waves: [[test], [test], [test], [test], [test], [test], [test]]
      expect:
        how: cancelled
        model_calls: 6
        journal: [tool_called, tool_result, tool_called, tool_result, watchdog, steer_received,
                  tool_called, tool_result, tool_called, tool_result, watchdog, steer_received,
                  tool_called, tool_result, tool_called, tool_result, watchdog, cancel_received,
                  handoff_written, run_frozen]
