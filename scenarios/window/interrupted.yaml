name: Ctrl-C in the window takes the command down, and the table goes on working
rules: [W7, R3]
window: {polls: 3, interval_ms: 20}
programs:
  server: [{child: worker}, hang]
  worker: [hang]
  echo: [{out: "hi\n"}]
faults:
  - {at: wait, program: server, nth: 2, interrupt: true}
actors:
  alice:
    - run: server
      expect: {error: interrupted}
    - settle
    - alive: server
      expect: 0
    - alive: worker
      expect: 0
    - standing: /
      expect: []
    - scratch:
      expect: 0
    - exec: echo
      expect: {exit_code: 0, stdout: "hi\n", background: null}
