name: the commands of one halt share one grace
rules: [H8]
window: {polls: 0, interval_ms: 20}
programs:
  stubborn: [{on_term: ignore}, hang]
actors:
  alice:
    - run: stubborn
    - run: stubborn
    - halt: main
      grace: {polls: 2, interval_ms: 10}
      expect: 2
    - now:
      expect: 20
finally:
  - alive: stubborn
    expect: 0
