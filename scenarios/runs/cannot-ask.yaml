name: a run that cannot ask the table stops
rules: [D4, R3]
actors:
  agent:
    - drive: review
      model_ms: 20
      expect: {how: cancelled, cancelled_at: before_wave, model_calls: 1}
  other:
    - sleep: 10
    - poison
