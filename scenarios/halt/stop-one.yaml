name: stop kills one command, whose owner still gets the result
rules: [C2]
window: {polls: 1, interval_ms: 20}
cases:
  - {step: {stop: server, expect: true}, ending: {outcome: signalled, stdout: "up\n"}}
  - {step: {stop: server, grace: {polls: 2, interval_ms: 10}, expect: true}, ending: {exit_code: 7}}
programs:
  server: [{on_term: 7}, {out: "up\n"}, hang]
  watcher: [hang]
actors:
  alice:
    - run: server
    - run: watcher
    - $step
    - settle
    - harvest: alice
      expect: [$ending]
    - standing: /
      expect: [{what: watcher}]
    - alive: watcher
      expect: 1
