name: a halt with a grace kills even if SIGTERM was refused, and counts by that kill
rules: [H2, H8]
window: {polls: 0, interval_ms: 20}
cases:
  - {fault: {at: kill, nth: 1}, reached: 1, alive: 0}
  - {fault: {at: kill, actor: alice}, reached: 0, alive: 1}
programs:
  server: [hang]
faults: [$fault]
actors:
  alice:
    - run: server
    - halt: /
      grace: {polls: 1, interval_ms: 10}
      expect: $reached
finally:
  - alive: server
    expect: $alive
