name: a released command that survives its kill frees its caller, streams nothing more, and can be halted
rules: [R1, R2, R3, H2]
window: {polls: $polls, interval_ms: 20}
sink: $sink
cases:
  - {polls: 3, sink: false}
  - {polls: 1, sink: true}
programs:
  server: [{sleep: 15}, {out: "token=abc\n"}, hang]
faults:
  - {at: kill, nth: 1}
actors:
  alice:
    - run: server
      expect: {why: left_the_table}
    - now:
      expect: 20
    - harvest: alice
      expect: []
    - calls: read
      expect: 0
    - processes:
      expect: {alice: null}
    - halt: /
      expect: 1
  supervisor:
    - sleep: 10
    - release: alice
      expect: 1
finally:
  - alive: server
    expect: 0
