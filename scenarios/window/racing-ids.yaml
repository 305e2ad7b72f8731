name: a command and a run that enter together get different ids, listed in order
rules: [A3]
profile: core
window: {polls: 1, interval_ms: 20}
programs:
  server: [hang]
actors:
  alice:
    - run: server
      as: command
  bob:
    - enrol: helper
      as: run
finally:
  - standing: /
    expect: [{handle: bg-1}, {handle: bg-2}]
outcomes:
  - {command: {handle: bg-1}, run: bg-2}
  - {command: {handle: bg-2}, run: bg-1}
