name: a halt of three commands that ignore SIGTERM takes one grace
rules: [H8]
window: {polls: 0}
programs:
  stubborn: [{on_term: ignore}, hang]
actors:
  alice:
    - {run: stubborn}
    - sleep: 1
    - {run: stubborn}
    - sleep: 1
    - {run: stubborn}
    - sleep: 1
    - halt: /
      grace: {polls: 1, interval_ms: 10}
      expect: 3
finally:
  - alive: stubborn
    expect: 0
