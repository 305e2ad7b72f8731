name: a halt does not wait for a slow spawn, and the command dies once it exists
rules: [H3]
window: {polls: 3, interval_ms: 20}
cases:
  - {slow: scratch}
  - {slow: spawn}
programs:
  server: [hang]
faults:
  - {at: $slow, stall: 100}
actors:
  alice:
    - run: server
      scope: lab
      expect: {outcome: signalled}
    - now:
      expect: 100
  operator:
    - sleep: 10
    - standing: lab
      expect: [{handle: bg-1, kind: command}]
    - stopping: bg-1
      expect: false
    - halt: lab
      expect: 1
    - stopping: bg-1  # only a delegated run is ever stopping
      expect: false
    - processes:
      expect: {alice: null}
    - now:
      expect: 10
