name: a halt counts what runs, what has ended and a delegated run
rules: [H2]
profile: core
window: {polls: 0}
programs:
  server: [hang]
  build: [{sleep: 5}, {exit: 2}]
actors:
  alice:
    - run: server
    - run: build
    - enrol: helper
    - sleep: 10
    - {halt: main, expect: 3}
finally:
  - {harvest: alice, expect: [{outcome: signalled}, {exit_code: 2}]}
