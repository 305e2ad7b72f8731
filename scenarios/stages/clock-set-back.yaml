name: a clock that is set back gives no stamp until it has passed the last one, and no negative time
rules: [V7]
window: {polls: 1, interval_ms: 100000}
programs:
  step: [{sleep: 65000}]
actors:
  agent:
    - drive: timed
      stages: {clock: true, reset_at: 100000}
      waves: [[step, step, step, step]]
      expect:
        results:
          - {time: "1970-01-01T00:01:05Z", elapsed_s: 65}
          - {time: null, elapsed_s: 0}
          - {time: null, elapsed_s: 65}
          - {time: "1970-01-01T00:02:40Z"}
