name: a command that is still starting gets no grace, and the halt does not wait for it
rules: [H3, H8]
window: {polls: 3, interval_ms: 20}
programs:
  server: [{on_term: 0}, hang]
faults:
  - {at: spawn, stall: 50}
actors:
  alice:
    - run: server
      expect: {outcome: signalled}
  operator:
    - sleep: 10
    - halt: /
      grace: {polls: 9, interval_ms: 10}
      expect: 1
    - now:
      expect: 10
