name: a halt frees a caller that has most of its window left
rules: [H4]
profile: core
window: {polls: 8, interval_ms: 20}
programs:
  server: [hang]
actors:
  alice:
    - {run: server, expect: {outcome: signalled}}
  operator:
    - sleep: 30
    - halt: /
