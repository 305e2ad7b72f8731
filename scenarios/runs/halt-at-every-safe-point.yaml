name: a halt stops a driven run at whichever safe point comes next
rules: [D2, D3, D4, D5, D6]
window: {polls: 2, interval_ms: 20}
programs:
  lint: [{out: "clean\n"}]
  test: [{out: "passed\n"}]
actors:
  agent:
    - drive: review
      scope: lab/review
      waves: [[lint, test]]
      as: run
  operator:
    - halt: lab
finally:
  - standing: /
    expect: []
outcomes:
  - run: {cancelled_at: before_prompt, model_calls: 0, journal: &none [cancel_received, handoff_written, run_frozen]}
  - run: {cancelled_at: before_model, model_calls: 0, journal: *none}
  - run: {cancelled_at: before_wave, model_calls: 1, journal: *none}
  - run: {cancelled_at: before_call, model_calls: 1, journal: *none}
  - run:
      cancelled_at: before_call
      model_calls: 1
      journal: [tool_called, tool_result, cancel_received, handoff_written, run_frozen]
  - run:
      cancelled_at: before_close
      model_calls: 1
      journal: &both [tool_called, tool_result, tool_called, tool_result, cancel_received, handoff_written, run_frozen]
  # The second turn, in which the model asks for nothing.
  - run: {cancelled_at: before_prompt, model_calls: 1, journal: *both}
  - run: {cancelled_at: before_model, model_calls: 1, journal: *both}
  - run: {cancelled_at: before_wave, model_calls: 2, journal: *both}
  - run: {cancelled_at: before_close, model_calls: 2, journal: *both}
  # The halt came before the run enrolled, or after its last safe point.
  - run: {how: done, model_calls: 2}
