name: waiting for a command is no repetition until that command is silent
rules: [V8]
window: {polls: 1, interval_ms: 1000}
programs:
  build: [hang]
actors:
  agent:
    - drive: release
      stages: {repeats: 2, silence_s: $silence}
      waves: [[build], [{wait: build}], [{wait: build}]]
      expect: {how: done, journal: $journal}
cases:
  - silence: 60
    journal: [tool_called, tool_result, tool_called, tool_result, tool_called, tool_result,
              handoff_written, run_frozen]
  - silence: 2
    journal: [tool_called, tool_result, tool_called, tool_result, tool_called, tool_result,
              watchdog, steer_received, handoff_written, run_frozen]
