name: the table answers while a harvest is in the sink
rules: [L5]
profile: core
window: {polls: 0}
sink: true
programs:
  server: [{out: "up\n"}, hang]
faults:
  - {at: sink, stall: 50, nth: 1}
actors:
  alice:
    - run: server
    - sleep: 10
    - harvest: alice
  operator:
    - sleep: 20
    - halt: elsewhere
      expect: 0
