name: a run whose journal fails at any entry still releases its commands, freezes once and leaves
rules: [D6, D3, R4]
window: {polls: 1}
cases:
  - {nth: 1, raised: null, interruptions: []}   # tool_called
  - {nth: 2, raised: null, interruptions: []}   # tool_result
  - {nth: 3, raised: null, interruptions: [&steer {at: before_close, steer: hurry}]}   # steer_received
  - {nth: 4, raised: null, interruptions: &both [*steer, {at: before_prompt, turn: 2, cancel: true}]}   # cancel_received
  - {nth: 5, raised: true, interruptions: *both}   # handoff_written
  - {nth: 6, raised: true, interruptions: *both}   # run_frozen
programs: {server: [hang]}
faults:
  - {at: journal, nth: $nth}
actors:
  agent:
    - drive: review
      waves: [[server]]
      interruptions: $interruptions
      expect: {how: failed, raised: $raised}
finally:
  - {alive: server, expect: 0}
  - harvest: review
  - {standing: /, expect: []}
