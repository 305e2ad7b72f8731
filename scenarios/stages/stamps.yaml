name: the first result of each minute has the time, and a stage that is off adds nothing
rules: [V7, V1]
window: {polls: 1, interval_ms: 60000}
programs:
  step: [{sleep: 25000}]
actors:
  agent:
    - drive: timed
      stages: {clock: true}
      waves: [[step, step, step, step]]
      expect:
        results:
          - {time: "1970-01-01T00:00:25Z", elapsed_s: 25}
          - {time: null, elapsed_s: 25}
          - {time: "1970-01-01T00:01:15Z"}
          - {time: null}
    - drive: untimed
      stages: {repeats: 2}
      waves: [[step]]
      expect: {results: [{exit_code: 0, time: null, elapsed_s: null}]}
