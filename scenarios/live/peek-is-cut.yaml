name: a peek is cut to the result limit
rules: [C4, S5]
window: {polls: 1, interval_ms: 20}
result_limit: 128
programs:
  flood: [{out: {text: "x", times: 500}}, hang]
actors:
  alice:
    - run: flood
    - peek: flood
      expect:
        stdout: "xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx\n[... 402 bytes left out ...]\nxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx"
        lost: null
