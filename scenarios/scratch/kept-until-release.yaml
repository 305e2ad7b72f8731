name: the whole of a cut output is kept until its own run is released
rules: [S5, R1]
window: {polls: 1, interval_ms: 20}
result_limit: 128
programs:
  flood: [{out: {text: "x", times: 500}}]
  slow-flood: [{out: {text: "x", times: 500}}, {err: {text: "y", times: 500}}, {sleep: 30}]
actors:
  alice:
    - run: flood
    - run: flood
      owner: bob
    - run: slow-flood
    - sleep: 20
    - harvest: alice
      expect: [{exit_code: 0, lost: null}]
    - scratch:
      expect: 3
    - release: alice
      expect: 0
    - scratch:
      expect: 1
    - close
    - scratch:
      expect: 0
