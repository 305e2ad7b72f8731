name: a run that polls three times, a halt and a harvest
window: {polls: 3, interval_ms: 20}
programs:
  server: [hang]
actors:
  alice:
    - run: server
      scope: lab
  operator:
    - halt: lab
  collector:
    - harvest: alice
