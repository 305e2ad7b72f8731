name: nothing interrupts a model call, and a halt then outranks a steer
rules: [D2, D4]
actors:
  agent:
    - drive: review
      model_ms: 100
      interruptions: [{at: before_wave, steer: try the other branch}]
      max_turns: 1
      as: run
    - now:
      expect: 100
  operator:
    - sleep: 100
    - halt: /
outcomes:
  - run: {cancelled_at: before_wave, journal: [cancel_received, handoff_written, run_frozen]}
  - run: {cancelled_at: before_close, journal: [steer_received, cancel_received, handoff_written, run_frozen]}
  # The halt was too late. The steer is owed another turn, so this is no `done`.
  - run: {how: limit}
