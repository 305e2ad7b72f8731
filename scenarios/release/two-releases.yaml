name: of two releases that race, one takes the command and kills it
rules: [R1]
profile: core
window: {polls: 0, interval_ms: 20}
programs:
  server: [hang]
actors:
  alice:
    - run: server
    - sleep: 10
    - release: alice
      as: first
  supervisor:
    - sleep: 10
    - release: alice
      as: second
finally:
  - alive: server
    expect: 0
outcomes:
  - {first: 1, second: 0}
  - {first: 0, second: 1}
