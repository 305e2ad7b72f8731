name: a grace waits for a stubborn child after its parent has gone, and then kills it
rules: [H5, H8]
window: {polls: 1, interval_ms: 20}
programs:
  server: [{on_term: 0}, {child: worker}, hang]
  worker: [{on_term: ignore}, hang]
actors:
  alice:
    - run: server
    - halt: /
      grace: {polls: 2, interval_ms: 10}
      expect: 1
    - now:
      expect: 40
finally:
  - alive: worker
    expect: 0
  - harvest: alice
    expect: [{exit_code: 0}]
