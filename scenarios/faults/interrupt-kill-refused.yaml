name: an interrupted command that survives its kill stays within reach of a halt
rules: [W7, H2]
window: {polls: 3, interval_ms: 20}
programs:
  server: [hang]
faults:
  - {at: wait, nth: 1, interrupt: true}
  - {at: kill, nth: 1}
actors:
  alice:
    - run: server
      expect: {error: interrupted}
    - halt: /
      expect: 1
finally:
  - harvest: alice
    expect: []
  - standing: /
    expect: []
