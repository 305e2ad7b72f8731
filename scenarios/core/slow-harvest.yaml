name: a harvest that is held up does not deliver what another has taken meanwhile
rules: [O3]
profile: core
window: {polls: 0}
sink: true
programs:
  server: [{out: "up\n"}, hang]
  build: [{sleep: 5}]
faults:
  - {at: sink, stall: 50, nth: 1}
actors:
  alice:
    - run: server
    - run: build
    - sleep: 10
    - harvest: alice
  collector:
    - sleep: 20
    - harvest: alice
finally:
  - standing: /
    expect: [{what: server}]
