name: no halt, release or harvest removes a delegated run
rules: [D3]
profile: core
actors:
  alice:
    - enrol: helper
    - halt: /
    - release: alice
    - harvest: alice
    - {standing: /, expect: [{what: helper}]}
    - leave: helper
    - {standing: /, expect: []}
