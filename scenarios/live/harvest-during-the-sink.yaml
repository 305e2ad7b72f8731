name: a harvest does not repeat the chunk that another is still handing to the sink
rules: [L5]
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
  collector:
    - sleep: 20
    - harvest: alice
finally:
  - streamed: server
    expect: {out: "up\n"}
